"""Agents of several turns on each framework, written as their users would.

Each is a generator that yields a `Turn` at a time. `host` is as in `sdk_agents`, and also has `run`, which runs a
coroutine, and `second`, a server for requests that may overtake the agent's.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count

from pydantic import BaseModel
from sdk_agents import KEY, SYSTEM, bash_of

RATE_LIMIT = 429


@dataclass
class Turn:
    prompt: str | None
    # What the server does with each request.
    script: list
    # Runs the turn, and returns its result.
    run: Callable
    result: object


def says(text, call=None, **arguments):
    """A reply of the main line, whose words a page must show."""
    return {"text": text} | ({"call": call, "input": arguments} if call else {})


def says_aside(text, call=None, **arguments):
    """A reply to a sub-agent or a router, whose words are not the conversation's."""
    return says(text, call, **arguments) | {"aside": True}


def works(n):
    return [says(f"Looking {n}.", "bash", command=f"suite {n}"), RATE_LIMIT, says(f"Done {n}.")]


def prompts():
    return ((n, f"Run suite {n}.") for n in count(1))


def sdk_agent(host, name, instructions, url=None, **options):
    from agents import Agent, OpenAIResponsesModel
    from openai import AsyncOpenAI

    client = AsyncOpenAI(base_url=f"{url or host.url}/v1", api_key=KEY, http_client=host.async_client())
    return Agent(name, instructions=instructions, model=OpenAIResponsesModel("gpt-5", client), **options)


def sdk_tools(host):
    from agents import function_tool

    return [function_tool(bash_of(host))]


def sdk_turns(host, agent, script, streams, **config):
    from agents import RunConfig, Runner

    history, config = [], RunConfig(**config)

    async def run(prompt):
        items = [*history, {"role": "user", "content": prompt}]
        if streams:
            result = Runner.run_streamed(agent, items, run_config=config)
            async for _ in result.stream_events():
                pass
        else:
            result = await Runner.run(agent, items, run_config=config)
        history[:] = result.to_input_list()
        return result.final_output

    for n, prompt in prompts():
        yield Turn(prompt, script(n), partial(host.run, run, prompt), f"Done {n}.")


def handoff(host, streams, input_filter=None, **config):
    import agents

    specialist = sdk_agent(host, "specialist", SYSTEM, tools=sdk_tools(host))
    triage = sdk_agent(host, "triage", "You route.", handoffs=[agents.handoff(specialist, input_filter=input_filter)])

    def script(n):
        # The request that is refused is the specialist's first, whose history is the one that was changed.
        return [says(f"Handing over {n}.", "transfer_to_specialist"), RATE_LIMIT, *works(n)]

    return sdk_turns(host, triage, script, streams, **config)


def handoff_without_tools(host, streams):
    from agents.extensions.handoff_filters import remove_all_tools

    return handoff(host, streams, remove_all_tools)


def handoff_nested(host, streams):
    return handoff(host, streams, nest_handoff_history=True)


def agent_as_tool(host, streams):
    """In the second turn, its task is the prompt itself."""
    helper = sdk_agent(host, "helper", "You help.", tools=sdk_tools(host))
    agent = sdk_agent(host, "tester", SYSTEM, tools=[helper.as_tool("helper", "Runs a suite.")])

    def script(n):
        helps = [RATE_LIMIT, says_aside(f"Helping {n}.", "bash", command="all"), says_aside(f"Helped {n}.")]
        task = f"Run suite {n}." if n == 2 else f"Try suite {n}."
        return [says(f"Looking {n}.", "helper", input=task), *helps, RATE_LIMIT, says(f"Done {n}.")]

    return sdk_turns(host, agent, script, streams)


class Verdict(BaseModel):
    allowed: bool


def guardrail(host, streams, parallel, overtaken=False):
    """The guard is given the whole history, as in the SDK's own example."""
    from agents import GuardrailFunctionOutput, Runner, input_guardrail

    guard = sdk_agent(host, "guard", "You guard.", host.second.url, output_type=Verdict)

    @input_guardrail(run_in_parallel=parallel)
    async def check(context, agent, items):
        while overtaken and not host.server.requests:
            await asyncio.sleep(0.001)
        host.second.start(says('{"allowed": true}'))
        verdict = (await Runner.run(guard, items)).final_output
        return GuardrailFunctionOutput(verdict, tripwire_triggered=not verdict.allowed)

    agent = sdk_agent(host, "tester", SYSTEM, tools=sdk_tools(host), input_guardrails=[check])
    return sdk_turns(host, agent, works, streams)


def guardrail_first(host, streams):
    return guardrail(host, streams, parallel=False)


def guardrail_beside(host, streams):
    return guardrail(host, streams, parallel=True)


def guardrail_overtaken(host, streams):
    return guardrail(host, streams, parallel=True, overtaken=True)


class Report(BaseModel):
    passed: int


def structured_output(host, streams, invalid_first=False):
    from pydantic_ai import Agent
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    provider = AnthropicProvider(base_url=host.url, api_key=KEY, http_client=host.async_client())
    model = AnthropicModel("claude-haiku-4-5", provider=provider, settings={"max_tokens": 1024})
    agent = Agent(model, instructions=SYSTEM, tools=[bash_of(host)], output_type=Report)
    history = []

    async def follow(context, events):
        async for _ in events:
            pass

    async def run(prompt):
        result = await agent.run(prompt, message_history=history, event_stream_handler=follow if streams else None)
        history[:] = result.all_messages()
        return result.output

    for n, prompt in prompts():
        invalid = [says(f"Guessing {n}.", "final_result", passed="many") | {"is_invalid": True}] * invalid_first
        script = [*works(n)[:-1], *invalid, says(f"Done {n}.", "final_result", passed=n)]
        yield Turn(prompt, script, partial(host.run, run, prompt), Report(passed=n))


def structured_output_retried(host, streams):
    return structured_output(host, streams, invalid_first=True)


def chat_model(host, streams):
    from langchain_openai import ChatOpenAI

    clients = {"http_client": host.client(), "http_async_client": host.async_client()}
    return ChatOpenAI(model="gpt-5", base_url=f"{host.url}/v1", api_key=KEY, streaming=streams, **clients)


def node(model, instructions):
    return lambda state: {"messages": model.invoke([("system", instructions), *state["messages"]])}


def tool_loop(model, tool, then="__end__"):
    from langgraph.graph import MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    graph = StateGraph(MessagesState)
    graph.add_node("work", node(model.bind_tools([tool]), SYSTEM)).add_node("tools", ToolNode([tool]))
    graph.add_conditional_edges("work", tools_condition, {"tools": "tools", "__end__": then})
    return graph.add_edge("tools", "work")


def runner_of(graph, first):
    from langgraph.checkpoint.memory import InMemorySaver

    app = graph.set_entry_point(first).compile(InMemorySaver())

    def run(start):
        start = {"messages": [("user", start)]} if isinstance(start, str) else start
        return app.invoke(start, {"configurable": {"thread_id": "1"}})["messages"][-1].text

    return run


def graph(host, streams):
    run = runner_of(tool_loop(chat_model(host, streams), bash_of(host)), "work")
    for n, prompt in prompts():
        yield Turn(prompt, [RATE_LIMIT, *works(n)], partial(run, prompt), f"Done {n}.")


def graph_of_nodes(host, streams):
    """A router sees only the prompt. A planner, a worker and a writer each add to the history."""
    model, router = chat_model(host, streams), chat_model(host, streams=False)

    def route(state):
        router.invoke([("system", "You route."), state["messages"][-1]])

    nodes = tool_loop(model, bash_of(host), then="write")
    nodes.add_node("route", route).add_node("plan", node(model, "You plan."))
    nodes.add_node("write", node(model, "You write.")).add_edge("route", "plan").add_edge("plan", "work")
    run = runner_of(nodes, "route")
    for n, prompt in prompts():
        choice = says_aside('{"next": "plan"}')
        script = [choice, says(f"Planned {n}."), *works(n), RATE_LIMIT, says(f"Written {n}.")]
        yield Turn(prompt, script, partial(run, prompt), f"Written {n}.")


def graph_with_approval(host, streams):
    """One turn stops at a call, and the next, which has no prompt, approves it."""
    from langgraph.types import Command, interrupt

    def bash(command: str) -> str:
        """Runs a command."""
        interrupt("May I?")
        return host.bash(command)

    run = runner_of(tool_loop(chat_model(host, streams), bash), "work")
    for n, prompt in prompts():
        call, *rest = works(n)
        yield Turn(prompt, [RATE_LIMIT, call], partial(run, prompt), call["text"])
        yield Turn(None, rest, partial(run, Command(resume=True)), f"Done {n}.")


AGENTS = [
    handoff,
    handoff_without_tools,
    handoff_nested,
    agent_as_tool,
    guardrail_first,
    guardrail_beside,
    guardrail_overtaken,
    structured_output,
    structured_output_retried,
    graph,
    graph_of_nodes,
    graph_with_approval,
]
