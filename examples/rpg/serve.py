"""Serves the RPG's page, and the JavaScript client that comes with Zonemesh: python serve.py"""

import sys
from importlib.resources import files
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

app = Starlette(
    routes=[
        Mount("/client", StaticFiles(directory=str(files("zonemesh.client") / "js"))),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "web", html=True)),
    ]
)

if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]) if sys.argv[1:] else 8080)
