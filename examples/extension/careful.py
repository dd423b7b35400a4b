"""A tau extension in Python: a tool, a guard that asks the user, a command and a flag.

    tau -e examples/extension/careful.py --careful-of "git push"
"""

import json
import sys
from collections import deque
from typing import Any

Json = dict[str, Any]

postponed: deque[Json] = deque()  # tau's requests that came while we waited for an answer
careful_of = "rm -rf"


def send(**frame: Any) -> None:
    print(json.dumps(frame), flush=True)


def read() -> Json:
    line = sys.stdin.readline()
    if not line:
        sys.exit()
    frame: Json = json.loads(line)
    return frame


def request(method: str, params: Json) -> Any:
    """Ask tau something, and wait for the answer."""
    send(id="mine", method=method, params=params)
    while "method" in (frame := read()):
        postponed.append(frame)
    if "error" in frame:
        raise RuntimeError(frame["error"])
    return frame.get("result")


def handle(method: str, params: Json) -> "Json | None":
    global careful_of
    if method == "initialize":
        careful_of = params["flags"].get("careful-of", careful_of)
        text = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
        return {
            "tools": [{"name": "count_words", "description": "Count the words of a text.", "parameters": text}],
            "commands": [{"name": "refused", "description": "Count the commands that were refused"}],
            "flags": [{"name": "careful-of", "description": "ask before a command with this text"}],
            "events": ["tool_call"],
        }
    if method == "tool":
        return {"content": str(len(params["input"]["text"].split()))}
    if method == "tool_call" and params["toolName"] == "bash" and careful_of in params["input"]["command"]:
        command = params["input"]["command"]
        if not request("ask", {"method": "confirm", "title": "Run this?", "message": command})["ok"]:
            request("append_entry", {"customType": "refused", "data": command})
            return {"block": True, "reason": "The user did not allow this command."}
    if method == "command":
        refused = [e for e in request("get_branch", {}) if e.get("customType") == "refused"]
        send(method="show", params={"method": "notify", "message": f"Refused: {len(refused)}"})
    return None


while True:
    call = postponed.popleft() if postponed else read()
    if "id" in call:
        try:
            send(id=call["id"], result=handle(call["method"], call["params"]))
        except Exception as error:  # tau refuses the tool call that this was about
            send(id=call["id"], error=repr(error))
