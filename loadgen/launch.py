"""The command that starts Locust on our bots, wherever the package is installed."""

import sys
from pathlib import Path

LOCUSTFILE = Path(__file__).with_name("bots.py")
JOINS_PER_SECOND = 100


def locust_command(
    api_url: str, bots: int, web_port: int | None, web_host: str = "127.0.0.1"
) -> list[str]:
    """Locust with its bots already running: behind its web UI, or headless with no `web_port`."""
    if web_port is None:
        mode = ["--headless", "--only-summary"]
    else:
        mode = ["--autostart", "--web-host", web_host, "--web-port", str(web_port)]
    load = ["--host", api_url, "--users", str(bots), "--spawn-rate", str(JOINS_PER_SECOND)]
    return [sys.executable, "-m", "locust", "--locustfile", str(LOCUSTFILE), *load, *mode]
