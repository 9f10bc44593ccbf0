"""A function's blocks, in an order in which each loop is one unbroken run."""

from dataclasses import dataclass, field

from coopcheck.spirv.module import Function, Instruction


@dataclass
class Block:
    label: str
    body: list[Instruction] = field(default_factory=list)  # the last one leaves the block
    merge: Instruction | None = None
    phis: list[Instruction] = field(default_factory=list)  # also in the body

    @property
    def loop_exit(self) -> str | None:
        return self.merge.args[0] if self.merge and self.merge.op == "OpLoopMerge" else None

    def targets(self) -> list[str]:
        last = self.body[-1]
        if last.op not in ("OpBranch", "OpBranchConditional", "OpSwitch"):
            return []
        operands = last.args if last.op == "OpBranch" else last.args[1:]  # after the condition
        return list(dict.fromkeys(id for id in operands if id[0] == "%"))


def ordered_blocks(function: Function) -> list[Block]:
    """Reverse post-order, with each merge block after all of its construct."""
    blocks: list[Block] = []
    for each in function.body:
        if each.op == "OpLabel":
            blocks.append(Block(each.result))
        elif each.op in ("OpLoopMerge", "OpSelectionMerge"):
            blocks[-1].merge = each
        else:
            blocks[-1].body.append(each)
            if each.op == "OpPhi":
                blocks[-1].phis.append(each)
    by_label = {block.label: block for block in blocks}

    def successors(block: Block) -> list[str]:
        structural = [id for id in block.merge.args if id[0] == "%"] if block.merge else []
        return [*structural, *block.targets()]

    finished, seen = [], {blocks[0].label}
    path = [(blocks[0], iter(successors(blocks[0])))]
    while path:
        if label := next((id for id in path[-1][1] if id not in seen), None):
            seen.add(label)
            path.append((by_label[label], iter(successors(by_label[label]))))
        else:
            finished.append(path.pop()[0])
    return finished[::-1]
