"""Python code generated from `proto/`. Run `python -m services.stubs.generate` to renew it."""
