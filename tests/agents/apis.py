"""The four APIs of the scripted model: how each reads a request, and the events in which it streams a reply."""

import base64
import hashlib
import json
import re
import secrets


def seal(api, thought):
    """Stands for a signature or for encrypted reasoning: only the API that made it accepts it, and only unchanged."""
    return base64.b64encode(hashlib.sha256(f"{api}:{thought}".encode()).digest()).decode()


def new_id(prefix):
    return f"{prefix}_{secrets.token_hex(10)}"


def pieces(text):
    return re.findall(r"\S+\s*", text)


def words_of(content):
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text") or part.get("encrypted_content") or "" for part in content or [])


class Messages:
    name = "anthropic"

    def turns(self, body):
        spoken = (message for message in body["messages"] if message["role"] != "system")
        return [(message["role"] == "assistant", words_of(message["content"])) for message in spoken]

    def tools(self, body):
        return {tool["name"] for tool in body.get("tools", [])}

    def whole(self, body, reply):
        return {
            "id": new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [{"type": "text", "text": reply.text}],
            "stop_reason": "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": reply.input_tokens, "output_tokens": 1},
        }

    def blocks(self, body, reply):
        if reply.thought and body.get("thinking", {"type": "disabled"})["type"] != "disabled":
            thought = {"type": "thinking_delta", "thinking": reply.thought}
            signature = {"type": "signature_delta", "signature": seal(self.name, reply.thought)}
            yield {"type": "thinking", "thinking": "", "signature": ""}, [thought, signature]
        yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces(reply.text)]
        for tool, value in reply.calls:
            arguments = {"type": "input_json_delta", "partial_json": json.dumps(value)}
            yield {"type": "tool_use", "id": new_id("toolu"), "name": tool, "input": {}}, [arguments]

    def events(self, body, reply):
        yield {"type": "message_start", "message": self.whole(body, reply) | {"content": [], "stop_reason": None}}
        for index, (start, deltas) in enumerate(self.blocks(body, reply)):
            yield {"type": "content_block_start", "index": index, "content_block": start}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        stop = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}
        yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 40}}
        yield {"type": "message_stop"}


class Responses:
    name = "openai-responses"

    def turns(self, body):
        def turn(item):
            if item.get("role") == "user" or item.get("type") == "agent_message":
                return False, words_of(item["content"])
            calls = ("reasoning", "function_call", "custom_tool_call")
            return item.get("role") == "assistant" or item.get("type") in calls, ""

        return [turn(item) for item in body["input"]]

    def tools(self, body):
        """Each tool's namespace, by its name."""
        added = [tool for item in body["input"] if item.get("type") == "additional_tools" for tool in item["tools"]]
        return {
            tool.get("name"): group["name"] if "tools" in group else "functions"
            for group in [*body.get("tools", []), *added]
            for tool in group.get("tools", [group])
        }

    def items(self, body, reply):
        if reply.thought:
            summary = [{"type": "summary_text", "text": reply.thought}]
            sealed = seal(self.name, reply.thought)
            yield {"type": "reasoning", "id": new_id("rs"), "summary": summary, "encrypted_content": sealed}
        yield {
            "type": "message",
            "id": new_id("msg"),
            "role": "assistant",
            "status": "completed",
            "phase": "commentary" if reply.calls else "final_answer",
            "content": [{"type": "output_text", "text": reply.text, "annotations": []}],
        }
        for tool, value in reply.calls:
            call = {"name": tool, "call_id": new_id("call"), "status": "completed"}
            if (namespace := self.tools(body)[tool]) != "functions":
                call["namespace"] = namespace
            if isinstance(value, str):
                yield {"type": "custom_tool_call", "id": new_id("ctc"), "input": value, **call}
            else:
                yield {"type": "function_call", "id": new_id("fc"), "arguments": json.dumps(value), **call}

    def whole(self, body, reply):
        usage = {"input_tokens": reply.input_tokens, "output_tokens": 40, "total_tokens": reply.input_tokens + 40}
        output = list(self.items(body, reply))
        return {"id": new_id("resp"), "object": "response", "status": "completed", "output": output, "usage": usage}

    def events(self, body, reply):
        response = self.whole(body, reply)
        yield {
            "type": "response.created",
            "response": response | {"status": "in_progress", "output": [], "usage": None},
        }
        for index, item in enumerate(response["output"]):
            is_message = item["type"] == "message"
            start = item | {"content": []} if is_message else item
            yield {"type": "response.output_item.added", "output_index": index, "item": start}
            if is_message:
                place = {"output_index": index, "item_id": item["id"], "content_index": 0}
                yield {"type": "response.content_part.added", **place, "part": item["content"][0] | {"text": ""}}
                for piece in pieces(reply.text):
                    yield {"type": "response.output_text.delta", **place, "delta": piece}
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": "response.completed", "response": response}


class ChatCompletions:
    name = "openai"

    def turns(self, body):
        return [
            (message["role"] == "assistant", words_of(message["content"]) if message["role"] == "user" else "")
            for message in body["messages"]
        ]

    def tools(self, body):
        return {tool["function"]["name"] for tool in body.get("tools", [])}

    def envelope(self, body, reply):
        tokens = reply.input_tokens
        usage = {"prompt_tokens": tokens, "completion_tokens": 40, "total_tokens": tokens + 40}
        return {"id": new_id("chatcmpl"), "created": 1, "model": body["model"], "usage": usage}

    def whole(self, body, reply):
        choice = {"index": 0, "message": {"role": "assistant", "content": reply.text}, "finish_reason": "stop"}
        return self.envelope(body, reply) | {"object": "chat.completion", "choices": [choice]}

    def events(self, body, reply):
        envelope = self.envelope(body, reply) | {"object": "chat.completion.chunk"}
        deltas = [{"role": "assistant"}, *({"content": piece} for piece in pieces(reply.text))]
        for index, (tool, value) in enumerate(reply.calls):
            function = {"name": tool, "arguments": json.dumps(value)}
            call = {"index": index, "id": new_id("call"), "type": "function", "function": function}
            deltas.append({"tool_calls": [call]})
        for delta in deltas:
            yield envelope | {"usage": None, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        reason = "tool_calls" if reply.calls else "stop"
        yield envelope | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}
        yield "[DONE]"


class Gemini:
    name = "gemini"

    def turns(self, body):
        return [(content.get("role") == "model", words_of(content["parts"])) for content in body["contents"]]

    def tools(self, body):
        return {tool["name"] for group in body.get("tools", []) for tool in group.get("functionDeclarations", [])}

    def candidate(self, reply, parts, **more):
        tokens = reply.input_tokens
        usage = {"promptTokenCount": tokens, "candidatesTokenCount": 40, "totalTokenCount": tokens + 40}
        return {"candidates": [{"content": {"role": "model", "parts": parts}, **more}], "usageMetadata": usage}

    def whole(self, body, reply):
        wants_json = body.get("generationConfig", {}).get("responseMimeType") == "application/json"
        return self.candidate(reply, [{"text": "{}" if wants_json else reply.text}], finishReason="STOP")

    def events(self, body, reply):
        if reply.thought:
            yield self.candidate(reply, [{"text": f"**Planning** {reply.thought}", "thought": True}])
        yield from (self.candidate(reply, [{"text": piece}]) for piece in pieces(reply.text))
        calls = [{"functionCall": {"name": tool, "args": value}} for tool, value in reply.calls]
        if calls:
            calls[0]["thoughtSignature"] = seal(self.name, "")
        yield self.candidate(reply, calls or [{"text": ""}], finishReason="STOP")


def api_at(path):
    routes = {
        r"/v1/messages": Messages,
        r"/v1/responses": Responses,
        r"/v1/chat/completions": ChatCompletions,
        r"/v1beta/models/[^/:]+:(streamG|g)enerateContent": Gemini,
    }
    return next((api() for route, api in routes.items() if re.fullmatch(route, path)), None)
