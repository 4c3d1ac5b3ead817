"""The list of conversations: a file for each, named by its id, which holds its title and is touched by every prompt."""

from settings import FOLDER

TITLES = FOLDER / "titles"
TITLE_LENGTH = 80

for folder in (FOLDER, TITLES):
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def touch(id: str, prompt: str) -> None:
    """Moves a conversation to the top of the list. Its first prompt is its title."""
    file = TITLES / id
    if not file.exists():
        file.write_text(" ".join(prompt.split())[:TITLE_LENGTH], "utf-8")
    file.touch()


def latest_first() -> list[dict[str, str]]:
    files = sorted(TITLES.iterdir(), key=lambda file: file.stat().st_mtime, reverse=True)
    return [{"id": file.name, "title": file.read_text("utf-8")} for file in files]
