import torch

from radi.diffusion.rounding import best_rows, distance_bias


def test_the_best_row_under_the_distance_bias_is_the_nearest():
    generator = torch.Generator().manual_seed(0)
    table = torch.randn(30_000, 4, generator=generator, dtype=torch.float64)
    latents = torch.randn(3, 400, 4, generator=generator, dtype=torch.float64)
    nearest = [[(table - x).norm(dim=1).argmin().item() for x in row] for row in latents[:, -20:]]
    assert best_rows(latents, table, distance_bias(table))[:, -20:].tolist() == nearest


def test_autocast_does_not_confuse_close_rows():
    table = torch.tensor([[10.0, 10.0], [10.0, 10.02]])
    with torch.autocast("cpu", torch.bfloat16):
        assert best_rows(table, table, distance_bias(table)).tolist() == [0, 1]
