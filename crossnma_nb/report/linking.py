"""Cross-references that survive sections being left out, or repeated for several outcomes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from crossnma_nb.report import document as model
from crossnma_nb.report.document import Block, Ref, Run, See, Text


def ids(blocks: Sequence[Block]) -> set[str]:
    """The ids that can be linked to."""
    return {
        block.id
        for block in model.walk(blocks)
        if isinstance(block, model.Section | model.Figure) or (isinstance(block, model.Table) and not block.supplement)
    }


def linked(blocks: Sequence[Block], prefix: str = "") -> list[Block]:
    """The blocks with `prefix` before every id, and with no link to anything outside them."""
    return _Linker(ids(blocks), prefix).blocks(blocks)


@dataclass(frozen=True)
class _Linker:
    present: Collection[str]
    prefix: str

    def blocks(self, blocks: Sequence[Block]) -> list[Block]:
        return [self.block(block) for block in blocks]

    def block(self, block: Block) -> Block:
        match block:
            case model.Section():
                return replace(block, id=self.prefix + block.id, blocks=self.blocks(block.blocks))
            case model.Paragraph() | model.Callout():
                return replace(block, text=self.text(block.text))
            case model.Bullets():
                return replace(block, items=[self.text(item) for item in block.items])
            case model.Figure():
                return replace(block, id=self.prefix + block.id, caption=self.text(block.caption))
            case model.Table():
                caption, footnote = self.text(block.caption), self.text(block.footnote)
                return replace(block, id=self.prefix + block.id, caption=caption, footnote=footnote)
        return block

    def text(self, text: Text) -> list[Run]:
        runs = text if isinstance(text, list | tuple) else [text]
        return [part for run in runs for part in self.run(run)]

    def run(self, run: Any) -> Iterator[Run]:
        if not isinstance(run, Ref | See):
            yield run
        elif isinstance(run, See):
            if run.target in self.present:
                yield from (" (", Ref(self.prefix + run.target), ")")
        elif run.target in self.present:
            yield replace(run, target=self.prefix + run.target)
        else:
            yield run.text or "the full report"
