"""One log format for every process."""

import logging


def start_logging(level: str) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("zonemesh").setLevel(level.upper())
