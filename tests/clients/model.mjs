// A model on loopback that speaks all four wire formats and keeps what it is sent.
//
// A prompt is a word such as PROMPT_A, perhaps with `RUN{a shell command}`. The model runs the command
// if it has not yet, and then answers ANSWER_A.
import { createServer } from "node:http";

export async function startModel() {
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = JSON.parse(Buffer.concat(await request.toArray()).toString() || "{}");
    const wire = WIRES.find(({ path }) => request.url.split("?")[0].endsWith(path));
    if (!wire) return response.writeHead(404).end("{}");
    const history = JSON.stringify(body[wire.history]);
    // A request with no tools is for a title or the like.
    const reply = body.tools?.length ? decide(history, requests.length) : { text: "A title" };
    if (body.tools?.length) requests.push(history);
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of wire.events(reply, `reply_${requests.length}`)) {
      response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
    }
    response.end();
  });
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  const url = `http://127.0.0.1:${server.address().port}`;
  return { url, requests, close: () => server.close().closeAllConnections() };
}

function decide(history, number) {
  const prompt = [...history.matchAll(/PROMPT_(\w)(?: RUN\{(.*?)\})?/g)].at(-1);
  const [, letter, command] = prompt ?? [];
  if (!command || history.includes(`CALL_${letter}`, prompt.index)) return { text: `ANSWER_${letter}` };
  // The marker of the result is not in the call.
  return { id: `call_${number}`, command: `${command}; echo CALL_${letter} | sed s/CALL/RESULT/` };
}

const WIRES = [
  {
    path: "/messages",
    history: "messages",
    events({ text, id, command }, reply) {
      const usage = { input_tokens: 10, output_tokens: 5 };
      const [content_block, delta] = text
        ? [{ type: "text", text: "" }, { type: "text_delta", text }]
        : [
            { type: "tool_use", id, name: "Bash", input: {} },
            { type: "input_json_delta", partial_json: JSON.stringify({ command }) },
          ];
      const message = { id: reply, type: "message", role: "assistant", model: "mock", content: [], usage };
      return [
        { type: "message_start", message },
        { type: "content_block_start", index: 0, content_block },
        { type: "content_block_delta", index: 0, delta },
        { type: "content_block_stop", index: 0 },
        { type: "message_delta", delta: { stop_reason: text ? "end_turn" : "tool_use" }, usage },
        { type: "message_stop" },
      ];
    },
  },
  {
    path: "/responses",
    history: "input",
    events({ text, id, command }, reply) {
      const item = text
        ? { type: "message", role: "assistant", content: [{ type: "output_text", text }] }
        : { type: "function_call", call_id: id, name: "exec_command", arguments: JSON.stringify({ cmd: command }) };
      const usage = { input_tokens: 10, output_tokens: 5, total_tokens: 15 };
      return [
        { type: "response.created", response: { id: reply } },
        { type: "response.output_item.done", item },
        { type: "response.completed", response: { id: reply, usage } },
      ];
    },
  },
  {
    path: ":streamGenerateContent",
    history: "contents",
    events({ text, command }) {
      const part = text ? { text } : { functionCall: { name: "run_shell_command", args: { command } } };
      const usageMetadata = { promptTokenCount: 10, candidatesTokenCount: 5, totalTokenCount: 15 };
      return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }], usageMetadata }];
    },
  },
  {
    path: "/chat/completions",
    history: "messages",
    events({ text, id, command }, reply) {
      const call = { name: "bash", arguments: JSON.stringify({ command, description: "Run it" }) };
      const delta = text ? { content: text } : { tool_calls: [{ index: 0, id, type: "function", function: call }] };
      const usage = { prompt_tokens: 10, completion_tokens: 5 };
      return [
        { id: reply, choices: [{ index: 0, delta: { role: "assistant", ...delta } }] },
        { id: reply, choices: [{ index: 0, delta: {}, finish_reason: text ? "stop" : "tool_calls" }], usage },
      ];
    },
  },
];
