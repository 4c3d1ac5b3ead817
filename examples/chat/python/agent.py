"""The agent. It runs to its end whether or not a page is listening, and writes to none: pages read its log."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from email.utils import formatdate

from openai import AsyncOpenAI
from openai.types.chat import ChatCompletionFunctionToolParam as Tool
from openai.types.chat import ChatCompletionMessageFunctionToolCallParam as Call
from openai.types.chat import ChatCompletionMessageParam as Message
from settings import FOLDER, MODEL

import sidelog

SYSTEM: Message = {"role": "system", "content": "You are a helpful assistant. Answer in plain text."}
TOOLS: list[Tool] = [
    {
        "type": "function",
        "function": {
            "name": "clock",
            "description": "The current time",
            "parameters": {"type": "object", "properties": {}},
        },
    }
]
MAX_STEPS = 10

taps = sidelog.Taps(FOLDER)
client = AsyncOpenAI(http_client=taps.async_http_client())

# The replies that this process is running, by conversation.
running: dict[str, asyncio.Task[None]] = {}


def run_tool(name: str) -> str:
    return formatdate(usegmt=True) if name == "clock" else f"There is no tool called {name}."


def history(log: sidelog.Log, prompt: str) -> list[Message]:
    """What the model was last sent, what it answered, and then `prompt`."""
    if not log.messages():
        return [SYSTEM, {"role": "user", "content": prompt}]
    # As a follow-up, the prompt comes without the boundary that would make it a side question.
    return list(log.side_request("openai", prompt, follow_up=True)["request"]["messages"])


async def reply(messages: list[Message]) -> None:
    for _ in range(MAX_STEPS):
        async with client.chat.completions.stream(model=MODEL, messages=messages, tools=TOOLS) as stream:
            await stream.until_done()
        choice = stream.current_completion_snapshot.choices[0]
        calls: list[Call] = [
            {
                "id": it.id,
                "type": "function",
                "function": {"name": it.function.name, "arguments": it.function.arguments},
            }
            for it in choice.message.tool_calls or []
        ]
        if not calls:
            return
        messages.append({"role": "assistant", "content": choice.message.content, "tool_calls": calls})
        for call in calls:
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": run_tool(call["function"]["name"])})
    raise RuntimeError(f"no answer after {MAX_STEPS} steps")


async def start(id: str, prompt: str) -> None:
    """Returns once the turn has begun. While another is running, in any process, it fails as `conversation-busy`."""
    begun: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def turn() -> None:
        try:
            async with taps.turn(id) as tap:
                messages = history(tap.log, prompt)
                running[id] = task
                begun.set_result(None)
                try:
                    await reply(messages)
                finally:
                    del running[id]
        except Exception as error:
            if begun.done():
                logging.error("The reply in %s failed: %r", id, error)
            else:
                begun.set_exception(error)

    task = asyncio.create_task(turn())
    await begun


def stop(id: str) -> bool:
    """Whether this process had a reply to stop."""
    return id in running and running[id].cancel()


def ask_aside(id: str, question: str) -> AsyncGenerator[str, None]:
    """The answer to a side question, which neither waits for the reply nor enters the conversation."""
    # A log holds no URL and no key, so a process that has just started has to be told them.
    url = f"{client.base_url}chat/completions"
    headers = {"authorization": f"Bearer {client.api_key}"}
    return taps[id].ask_async(question, url=url, headers=headers, use_tools=False)
