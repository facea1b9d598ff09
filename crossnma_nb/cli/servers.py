"""Jupyter servers for the workbench: on loopback, behind a new token, with this environment as the kernel."""

import os
from importlib.resources import files
from pathlib import Path
from secrets import token_hex
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_server.auth.identity import IdentityProvider
from jupyter_server.serverapp import ServerApp
from jupyter_server.services.contents.largefilemanager import AsyncLargeFileManager

from crossnma_nb.output import write_atomically

STARTER, PAGE = "workbench.ipynb", "crossnma-nb.ipynb"
LARGEST_UPLOAD = 2**30  # bytes; Jupyter's own limit of 10 MB fails with no message


class OwnKernel(KernelSpecManager):
    """With no folder of kernels, "python3" is the running interpreter, whatever else has taken that name."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options | {"kernel_dirs": []})


class NewToken(IdentityProvider):
    """A token of its own at each start, even where the user's settings switch tokens off."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.token, self.token_generated = token_hex(24), True


class WithPage(AsyncLargeFileManager):
    """Serves the page's notebook from the package, so that opening the page writes nothing in the folder."""

    async def get(self, path: str, *arguments: Any, **options: Any) -> Any:
        if path.strip("/") != PAGE:
            return await super().get(path, *arguments, **options)
        return {"path": PAGE, "type": "notebook", "content": nbformat.reads(_notebook("page.ipynb"), 4)}


def _notebook(name: str) -> str:
    return files("crossnma_nb.templates").joinpath("workbench", name).read_text(encoding="utf-8")


def _launch(application: Any, folder: Path, port: int, browser: bool, *arguments: str) -> None:
    """Arguments outrank the user's Jupyter settings, which may open a server to all."""
    os.environ["CROSSNMA_NB_LARGE_UPLOADS"] = "1"
    settings = {
        "ServerApp.ip": "127.0.0.1",
        "ServerApp.port": port,
        "ServerApp.root_dir": folder,
        "ServerApp.open_browser": browser,
        "ServerApp.allow_root": True,
        "ServerApp.allow_remote_access": False,
        "ServerApp.kernel_spec_manager_class": f"{__name__}.OwnKernel",
        "ServerApp.tornado_settings": {"websocket_max_message_size": LARGEST_UPLOAD},
        "ServerApp.identity_provider_class": f"{__name__}.NewToken",
        # Voilà would otherwise serve the folder's pictures with no token.
        "VoilaConfiguration.file_denylist": [".*"],
    }
    application.launch_instance([*(f"--{name}={value}" for name, value in settings.items()), *arguments])


def serve_lab(folder: Path, port: int, browser: bool) -> None:
    from jupyterlab.labapp import LabApp

    if not (folder / STARTER).exists():
        write_atomically(folder / STARTER, _notebook("starter.ipynb"))
    _launch(
        LabApp,
        folder,
        port,
        browser,
        f"--LabApp.default_url=/lab/tree/{STARTER}",
        f"--LabApp.open_browser={browser}",
        # Nothing is fetched from outside: no news, updates or list of extensions.
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    )


def serve_app(folder: Path, port: int, browser: bool, dark: bool) -> None:
    _launch(
        ServerApp,
        folder,
        port,
        browser,
        f"--ServerApp.default_url=/voila/render/{PAGE}",
        f"--ServerApp.contents_manager_class={__name__}.WithPage",
        "--ServerApp.jpserver_extensions=voila.server_extension=True",
        "--ServerApp.jpserver_extensions=jupyterlab=False",
        "--ServerApp.jpserver_extensions=jupyter_lsp=False",
        "--ServerApp.terminals_enabled=False",
        f"--VoilaConfiguration.theme={'dark' if dark else 'light'}",
    )
