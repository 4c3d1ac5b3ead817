"""One small agent on each Python SDK, written as its users would. Each returns the text that it produced.

`host` has the server's `url`, the tap's `client()` and `async_client()` (which are `None` in a run without a tap), the
tool `bash`, and `on_text`, which takes each piece of text as it arrives.
"""

import asyncio
import json

import httpx2

KEY = "made-up-key"
SYSTEM = "You run tests."
PROMPT = "Run both suites."
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
FUNCTION = {"name": "bash", "description": "Runs a command.", "parameters": SCHEMA}


def bash_of(host):
    def bash(command: str) -> str:
        """Runs a command."""
        return host.bash(command)

    return bash


def openai_client(host):
    from openai import OpenAI

    return OpenAI(base_url=f"{host.url}/v1", api_key=KEY, http_client=host.client())


def openai_chat(host):
    client = openai_client(host)
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": PROMPT}]
    tools = [{"type": "function", "function": FUNCTION}]
    while True:
        with client.chat.completions.stream(model="gpt-5", messages=messages, tools=tools) as stream:
            for event in stream:
                if event.type == "content.delta":
                    host.on_text(event.delta)
            message = stream.get_final_completion().choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message)
        for call in message.tool_calls:
            result = host.bash(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def openai_responses(host, held=False):
    client = openai_client(host)
    request = {"model": "gpt-5", "instructions": SYSTEM, "tools": [{"type": "function", **FUNCTION}], "stream": True}
    items = [{"role": "user", "content": PROMPT}]
    while True:
        for event in client.responses.create(**request, input=items):
            if event.type == "response.output_text.delta":
                host.on_text(event.delta)
        response = event.response
        calls = [item for item in response.output if item.type == "function_call"]
        if not calls:
            return response.output_text
        if held:
            request["previous_response_id"] = response.id
        items = [] if held else [*items, *response.output]
        for call in calls:
            result = host.bash(**json.loads(call.arguments))
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": result})


def openai_previous_response_id(host):
    return openai_responses(host, held=True)


def anthropic_runner(host, **options):
    from anthropic import Anthropic, beta_tool

    client = Anthropic(base_url=host.url, api_key=KEY, http_client=host.client())
    messages, tools = [{"role": "user", "content": PROMPT}], [beta_tool(bash_of(host))]
    return client.beta.messages.tool_runner(
        model="claude-opus-5-5", max_tokens=1024, system=SYSTEM, messages=messages, tools=tools, **options
    )


def anthropic_thread(host):
    for stream in anthropic_runner(host, stream=True):
        for text in stream.text_stream:
            host.on_text(text)
    return stream.get_final_message().content[0].text


def anthropic_unstreamed(host):
    return anthropic_runner(host).until_done().content[0].text


def agents_model(host):
    from agents import OpenAIResponsesModel
    from openai import AsyncOpenAI

    return OpenAIResponsesModel(
        "gpt-5", AsyncOpenAI(base_url=f"{host.url}/v1", api_key=KEY, http_client=host.async_client())
    )


def openai_agents(host):
    from agents import Agent, Runner, function_tool

    async def run():
        agent = Agent("tester", instructions=SYSTEM, model=agents_model(host), tools=[function_tool(bash_of(host))])
        result = Runner.run_streamed(agent, PROMPT)
        async for event in result.stream_events():
            if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                host.on_text(event.data.delta)
        return result.final_output

    return asyncio.run(run())


def langgraph(host):
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    clients = {"http_client": host.client(), "http_async_client": host.async_client()}
    model = ChatOpenAI(model="gpt-5", base_url=f"{host.url}/v1", api_key=KEY, stream_usage=True, **clients)
    tools = [bash_of(host)]
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": model.bind_tools(tools).invoke(state["messages"])})
    graph.add_node("tools", ToolNode(tools))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    start = {"messages": [("system", SYSTEM), ("user", PROMPT)]}
    for mode, value in graph.compile().stream(start, stream_mode=["messages", "values"]):
        if mode == "messages" and value[1]["langgraph_node"] == "model":
            host.on_text(value[0].text)
    return value["messages"][-1].text


def pydantic_ai(host):
    from pydantic_ai import Agent, PartDeltaEvent, TextPartDelta
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    async def follow(context, events):
        async for event in events:
            if isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
                host.on_text(event.delta.content_delta)

    provider = AnthropicProvider(base_url=host.url, api_key=KEY, http_client=host.async_client())
    agent = Agent(AnthropicModel("claude-opus-5-5", provider=provider), instructions=SYSTEM, tools=[bash_of(host)])
    return asyncio.run(agent.run(PROMPT, event_stream_handler=follow)).output


def genai(host):
    from google.genai import Client

    # Given no async client, it would use aiohttp, which these tests install and whose own headers differ.
    clients = {"httpx_client": host.client(), "httpx_async_client": host.async_client() or httpx2.AsyncClient()}
    options = {"base_url": host.url, "api_version": "v1beta", **clients}
    config = {"system_instruction": SYSTEM, "tools": [bash_of(host)]}
    return Client(api_key=KEY, http_options=options), {"model": "gemini-3-pro", "contents": PROMPT, "config": config}


def words_of(chunk):
    return "".join(part.text or "" for part in chunk.parts or [] if not part.thought)


def google_genai(host):
    client, request = genai(host)
    said = ""
    for chunk in client.models.generate_content_stream(**request):
        host.on_text(words_of(chunk))
        said += words_of(chunk)
    return said


def google_genai_async(host):
    async def run():
        client, request = genai(host)
        said = ""
        async for chunk in await client.aio.models.generate_content_stream(**request):
            host.on_text(words_of(chunk))
            said += words_of(chunk)
        return said

    return asyncio.run(run())


def google_genai_unstreamed(host):
    client, request = genai(host)
    return client.models.generate_content(**request).text


AGENTS = [
    openai_chat,
    openai_responses,
    openai_previous_response_id,
    anthropic_thread,
    anthropic_unstreamed,
    openai_agents,
    langgraph,
    pydantic_ai,
    google_genai,
    google_genai_async,
    google_genai_unstreamed,
]
