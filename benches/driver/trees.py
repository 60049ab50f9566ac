from typing import Any


def make(depth: int) -> dict[str, Any]:
    return {"left": None, "right": None} if depth == 0 else {"left": make(depth - 1), "right": make(depth - 1)}


def check(tree: dict[str, Any]) -> int:
    return 1 if tree["left"] is None else 1 + check(tree["left"]) + check(tree["right"])


keep = make(17)
print(sum(check(make(12)) for _ in range(200)) + check(keep))
