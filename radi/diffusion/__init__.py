"""Schedules, noising, samplers and rounding: tensors in, tensors out."""
