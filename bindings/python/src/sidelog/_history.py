# mypy: no-warn-return-any
"""Conversations on disk."""

import os
from typing import Any

from ._abi import pure
from ._context import Context, Handle
from ._json import arguments
from .types import Object, Objects, RecordKind, RemovedMessage, SessionHistory, SkippedLine, StoredSession


class History(Handle):
    """One file for each session in `dir`, which processes may share. With `sync`, each change waits for the disk.

    A record's `ts` is ISO 8601 text, and the current time unless given.
    """

    def __init__(self, dir: str | os.PathLike[str], *, sync: bool = False, context: Context | None = None) -> None:
        self._open("history_open", context, dir=os.fsdecode(dir), sync=sync)

    def append(self, session_id: str, record: RecordKind, opts: Object) -> None:
        """Adds a record given as data, such as an item of `Log.view("history")`."""
        self._call("history_append", sessionId=session_id, record=record, opts=opts)

    def append_user(
        self,
        session_id: str,
        text: str,
        *,
        attachments: Objects | None = None,
        agent_message: str | None = None,
        source_id: str | None = None,
        ts: str | None = None,
    ) -> None:
        """Adds a user message, which starts a turn."""
        opts = arguments(text=text, attachments=attachments, agentMessage=agent_message, sourceId=source_id, ts=ts)
        self.append(session_id, "user", opts)

    def append_user_prompt(self, session_id: str, agent_message: str, *, ts: str | None = None) -> None:
        """Notes the exact text that the agent was given for the last user message."""
        self.append(session_id, "userPrompt", arguments(agentMessage=agent_message, ts=ts))

    def append_assistant(
        self,
        session_id: str,
        text: str,
        *,
        attachments: Objects | None = None,
        notice_level: str | None = None,
        notice_action: Any = None,
        ts: str | None = None,
    ) -> None:
        """Adds a reply. One that is stored again as it grows reads back once."""
        opts = arguments(
            text=text, attachments=attachments, noticeLevel=notice_level, noticeAction=notice_action, ts=ts
        )
        self.append(session_id, "assistant", opts)

    def append_tool(
        self,
        session_id: str,
        tool_name: str,
        *,
        tool_input: str | None = None,
        tool_use_id: str | None = None,
        full_input: Any = None,
        ts: str | None = None,
    ) -> None:
        """Adds a tool call. `tool_input` is its summary; see `summarize_tool_input`."""
        opts = arguments(toolName=tool_name, toolInput=tool_input, toolUseId=tool_use_id, fullInput=full_input, ts=ts)
        self.append(session_id, "tool", opts)

    def append_tool_result(
        self, session_id: str, tool_use_id: str, content: str, *, is_error: bool = False, ts: str | None = None
    ) -> None:
        """Adds a result, which reads back as part of its call."""
        self.append(
            session_id, "toolResult", arguments(toolUseId=tool_use_id, content=content, isError=is_error, ts=ts)
        )

    def append_interaction_created(
        self, session_id: str, id: str, *, kind: str, payload: Object, text: str, ts: str | None = None
    ) -> None:
        """Adds a question or a plan that waits for the user."""
        self.append(session_id, "interactionCreated", arguments(id=id, kind=kind, payload=payload, text=text, ts=ts))

    def append_interaction_resolved(
        self,
        session_id: str,
        id: str,
        *,
        status: str,
        resolved_via: str,
        text: str,
        result: Object | None = None,
        ts: str | None = None,
    ) -> None:
        """Adds an interaction's outcome, which reads back as part of it."""
        opts = arguments(id=id, status=status, resolvedVia=resolved_via, text=text, result=result, ts=ts)
        self.append(session_id, "interactionResolved", opts)

    def append_edit_marker(self, session_id: str, original_text: str, original_ts: str | None = None) -> None:
        """Marks the next user message as an edit of one that `truncate_from_turn` removed."""
        self.append(session_id, "editMarker", arguments(originalText=original_text, originalTs=original_ts))

    def get(self, session_id: str) -> SessionHistory | None:
        """A session's events, or `None` if it has none. Unreadable lines are left out; see `skipped`."""
        return self._call("history_get", sessionId=session_id)

    def first_user_text(self, session_id: str) -> str | None:
        """The first user message, found without reading the rest."""
        return self._call("history_first_user_text", sessionId=session_id)

    def has_user_source_id(self, session_id: str, source_id: str) -> bool:
        """Whether a user message with this `source_id` is stored."""
        return self._call("history_has_user_source_id", sessionId=session_id, sourceId=source_id)

    def truncate_from_turn(self, session_id: str, turn_index: int) -> RemovedMessage | None:
        """Removes a turn, counting from 0, and all after it. Returns the message that opened it, if there was one."""
        return self._call("history_truncate_from_turn", sessionId=session_id, turnIndex=turn_index)

    def clear(self, session_id: str) -> None:
        """Deletes a session."""
        self._call("history_clear", sessionId=session_id)

    def flush(self) -> None:
        """Syncs this store's changes to the disk, so that they survive a power cut. Closing does not."""
        self._call("history_flush")

    def skipped(self, session_id: str) -> list[SkippedLine]:
        """The lines of a session's file that `get` cannot read."""
        return self._call("history_skipped", sessionId=session_id)

    def list(self) -> list[StoredSession]:
        """The directory's sessions, the latest changed first."""
        return self._call("history_list")


def summarize_tool_input(input: Any) -> str:
    """A tool call's input on one short line."""
    return pure("summarize_tool_input", input=input)
