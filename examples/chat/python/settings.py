"""The SDK reads OPENAI_API_KEY and OPENAI_BASE_URL for itself."""

import os
from pathlib import Path

MODEL = os.environ.get("MODEL", "gpt-5-mini")
FOLDER = Path(os.environ.get("CONVERSATIONS", "conversations"))
PORT = int(os.environ.get("PORT", "3000"))
