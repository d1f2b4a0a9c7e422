"""Benchmarks of pgzoo beside its peers. Start at throughput.py, breadth.py or latency.py."""
