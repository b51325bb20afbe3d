"""One strategy a file, behind the contract in `contract`."""
