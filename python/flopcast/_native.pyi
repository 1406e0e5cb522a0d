from typing import TypedDict

class Forms(TypedDict):
    json: str
    text: str
    csv: str
    records: str
    warnings: list[str]
    failed_check: bool

def run(name: str, options: list[tuple[str, str]]) -> Forms: ...
def commands() -> dict[str, list[tuple[str, bool]]]:
    """Each command's options: their names, and whether they are positional."""
