"""Small data, and ways to read a panel without a browser."""

import io
from base64 import b64decode
from datetime import UTC, datetime

import pandas as pd
from bs4 import BeautifulSoup

ARMS = """study,treatment,events,n
Ames,Placebo,30,100
Ames,Alpha,18,100
Boyd,Placebo,45,120
Boyd,Beta,20,118
Cole,Alpha,25,140
Cole,Beta,19,140
Dunn,Placebo,22,80
Dunn,Alpha,15,82
"""


def visible(widget):
    """Every widget on show under this one."""
    if "cn-hidden" not in widget._dom_classes:
        yield widget
        for child in getattr(widget, "children", ()):
            yield from visible(child)


def page(widget):
    values = (part.value for part in visible(widget) if "cn-text" in part._dom_classes)
    return BeautifulSoup(" ".join(values), "html.parser")


def text(widget):
    return page(widget).get_text(" ")


def downloaded(widget, name):
    return b64decode(page(widget).find("a", download=name)["href"].partition(",")[2])


def table(widget, name):
    return pd.read_csv(io.BytesIO(downloaded(widget, f"{name}.csv")), index_col=0)


def upload(widget, name, content):
    file = {"name": name, "type": "", "size": len(content), "last_modified": datetime.now(UTC)}
    widget.value = (file | {"content": memoryview(content)},)


def run(workbench):
    workbench.run_bar.run.click()
    workbench.state.wait()
    assert not workbench.state.error
    return workbench.panels["results"]
