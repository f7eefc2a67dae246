"""Every metric of every task, with protocols, intervals and paired tests."""
