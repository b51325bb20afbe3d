"""Gives the cell server that the balancer would give up the lowest pod deletion cost.

Kubernetes then removes that pod first when it scales down. A server's id is its pod's name.
"""

import logging
import ssl
import time
from pathlib import Path

import httpx

COST = "controller.kubernetes.io/pod-deletion-cost"
_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_STATUS = "http://balancer:8000/v1/status"
_INTERVAL = 10


def mark_spare(namespace: httpx.Client, spare: str | None) -> None:
    """Annotates the pod named `spare`, and no other. `namespace` calls Kubernetes' API."""
    pods = namespace.get("pods", params={"labelSelector": "role=cell"}).raise_for_status()
    for pod in (item["metadata"] for item in pods.json()["items"]):
        cost = "-1" if pod["name"] == spare else None
        if pod.get("annotations", {}).get(COST) != cost:
            namespace.patch(
                f"pods/{pod['name']}",
                json={"metadata": {"annotations": {COST: cost}}},
                headers={"Content-Type": "application/merge-patch+json"},
            ).raise_for_status()


def _connect() -> httpx.Client:
    """Reads the token anew, because Kubernetes rotates it."""
    namespace, token = ((_ACCOUNT / name).read_text().strip() for name in ("namespace", "token"))
    return httpx.Client(
        base_url=f"https://kubernetes.default.svc/api/v1/namespaces/{namespace}",
        headers={"Authorization": f"Bearer {token}"},
        verify=ssl.create_default_context(cafile=_ACCOUNT / "ca.crt"),
        trust_env=False,
    )


if __name__ == "__main__":
    while True:
        try:
            status = httpx.get(_STATUS, trust_env=False).raise_for_status().json()
            with _connect() as namespace:
                mark_spare(namespace, status["spare_server"])
        except httpx.HTTPError as error:
            logging.warning("will try again: %s", error)
        time.sleep(_INTERVAL)
