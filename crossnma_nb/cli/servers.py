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
from traitlets.config import Config

from crossnma_nb.output import write_atomically

STARTER, PAGE = "workbench.ipynb", "crossnma-nb.ipynb"
NEWS = "@jupyterlab/apputils-extension:announcements"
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


def _without_news(_: Any, page: dict[str, Any]) -> dict[str, Any]:
    return page | {"disabledExtensions": [*page.get("disabledExtensions", ()), NEWS]}


def _server(folder: Path, port: int, browser: bool, more: dict[str, Any]) -> type[ServerApp]:
    os.environ["CROSSNMA_NB_LARGE_UPLOADS"] = "1"
    own = {
        "ip": "127.0.0.1",
        "port": port,
        "root_dir": str(folder),
        "open_browser": browser,
        "allow_root": True,
        "allow_remote_access": False,
        "kernel_spec_manager_class": OwnKernel,
        "identity_provider_class": NewToken,
        "tornado_settings": {"websocket_max_message_size": LARGEST_UPLOAD, "page_config_hook": _without_news},
    }
    # Voilà, which JupyterLab also loads, would serve the folder's pictures with no token.
    settings = Config({"ServerApp": own, "VoilaConfiguration": {"file_allowlist": []}})
    settings.merge(Config(more))

    class Server(ServerApp):
        def init_configurables(self) -> None:
            self.update_config(settings)  # after the user's own settings, which may open a server to all
            super().init_configurables()

    return Server


def serve_lab(folder: Path, port: int, browser: bool) -> None:
    from jupyterlab.labapp import LabApp

    if not (folder / STARTER).exists():
        write_atomically(folder / STARTER, _notebook("starter.ipynb"))
    start = f"/lab/tree/{STARTER}"
    LabApp.serverapp_class = _server(folder, port, browser, {"ServerApp": {"default_url": start}})
    LabApp.launch_instance([f"--LabApp.default_url={start}"])


def serve_app(folder: Path, port: int, browser: bool, dark: bool) -> None:
    page = {"default_url": f"/voila/render/{PAGE}", "contents_manager_class": WithPage, "terminals_enabled": False}
    settings = {"ServerApp": page, "VoilaConfiguration": {"theme": "dark" if dark else "light"}}
    extensions = {"voila.server_extension": True, "jupyterlab": False, "jupyter_lsp": False}
    _server(folder, port, browser, settings).launch_instance(
        [f"--ServerApp.jpserver_extensions={name}={wanted}" for name, wanted in extensions.items()]
    )
