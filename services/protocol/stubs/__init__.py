"""Python code generated from `proto/`. Run `make stubs` to renew it."""
