// Reads a message of OpenAI Chat, OpenAI Responses or Anthropic as a role and parts. It trusts nothing of its shape.
//
// A part is `text`, `thinking`, `call`, `result`, `media`, or `other` for whatever is not known.

import { asText, isObject, unwrapped } from "./json.js";

const MEDIA = {
  image: ["image", "image_url", "input_image", "computer_screenshot"],
  audio: ["input_audio", "audio"],
  file: ["file", "input_file", "document"],
};
/** Tools that the provider runs itself. Their item is the whole exchange, and no result follows. */
const HOSTED = /^(web_search|file_search|code_interpreter|image_generation|mcp)_call$/;
const PICTURE = /^data:image\/(png|jpeg|gif|webp);base64,/;

const string = (value) => (typeof value === "string" ? value : "");
const list = (value) => (Array.isArray(value) ? value : []);

/** Only a picture that the message itself holds is shown. An address stays text, and is never fetched. */
function media(medium, node) {
  const { source, file } = node;
  const inline = source?.type === "base64" && `data:${string(source.media_type)};base64,${string(source.data)}`;
  const url = inline || string(node.image_url?.url ?? node.image_url ?? node.file_url ?? source?.url);
  const named = string(
    node.title ?? node.filename ?? file?.filename ?? node.file_id ?? file?.file_id ?? source?.file_id,
  );
  const name = named || (url.startsWith("data:") ? url.slice("data:".length, url.search(/[;,]/)) : url);
  return { kind: "media", medium, name, picture: PICTURE.test(url) ? url : null };
}

export function callOf(node) {
  const spec = [node.function, node.custom, node].find(isObject);
  const input = spec.arguments ?? spec.input ?? spec.action ?? spec.operation;
  const name = string(spec.name) || string(node.type) || "tool";
  return { kind: "call", id: string(node.call_id ?? node.id) || name, name, input: unwrapped(input ?? spec) };
}

const result = (id, content, failed = false) => ({ kind: "result", id: string(id), parts: partsOf(content), failed });

function partOf(node) {
  if (typeof node === "string") return { kind: "text", text: node };
  const type = string(node?.type);
  const medium = Object.keys(MEDIA).find((name) => MEDIA[name].includes(type));
  const holdsText = ["text", "content"].includes(node?.source?.type);
  if (holdsText || HOSTED.test(type)) return { kind: "other", name: type, value: node };
  if (medium) return media(medium, node);
  if (/^(input_|output_)?text$|^refusal$/.test(type)) return { kind: "text", text: asText(node.text ?? node.refusal) };
  if (/^(redacted_)?thinking$/.test(type)) return { kind: "thinking", text: string(node.thinking) };
  if (type === "reasoning") {
    const texts = [...list(node.summary), ...list(node.content)].map((part) => string(part?.text));
    return { kind: "thinking", text: texts.join("\n\n") };
  }
  if (/tool_use$|_call$/.test(type)) return callOf(node);
  if (type.endsWith("tool_result")) return result(node.tool_use_id, node.content, node.is_error === true);
  if (type.endsWith("_output"))
    return result(node.call_id ?? node.id, node.output ?? node.tools, node.status === "failed");
  return { kind: "other", name: type || "data", value: node };
}

const partsOf = (content) => (content == null || content === "" ? [] : [content].flat().map(partOf));

export function read(message) {
  const role = string(message.role);
  if (role === "tool" || role === "function") {
    return { role: "tool", parts: [result(message.tool_call_id ?? message.name, message.content)] };
  }
  const thought = string(message.reasoning_content);
  const parts = role
    ? [
        ...(thought ? [{ kind: "thinking", text: thought }] : []),
        ...partsOf(message.content),
        ...partsOf(message.refusal),
        ...(isObject(message.audio) ? [media("audio", message.audio)] : []),
        ...[...list(message.tool_calls), message.function_call].filter(isObject).map(callOf),
      ]
    : [partOf(message)];
  const isResults = parts.length > 0 && parts.every((part) => part.kind === "result");
  return { role: isResults ? "tool" : role || "assistant", speaker: role && string(message.name), parts };
}

export const prose = (parts) => parts.flatMap((part) => (part.kind === "text" ? part.text : [])).join("\n");

export function gistOf(parts) {
  const gists = {
    text: (part) => part.text,
    thinking: () => "(thinking)",
    call: (part) => `${part.name} ${asText(part.input, 0)}`,
    result: (part) => gistOf(part.parts),
    media: (part) => `(${part.medium})`,
    other: (part) => asText(part.value, 0),
  };
  return parts.map((part) => gists[part.kind](part)).join(" ");
}

/** Moves each result into its call, and drops the entries that this leaves empty. Entries are `{seq, parts}`. */
export function withExchangesFolded(entries) {
  const waiting = new Map();
  return entries.filter((entry) => {
    if (!entry.parts?.length) return true;
    entry.parts = entry.parts.filter((part) => {
      if (part.kind === "call") waiting.set(part.id, part);
      const call = part.kind === "result" && waiting.get(part.id);
      if (call) {
        call.result = { ...part, seq: entry.seq };
        waiting.delete(part.id);
      }
      return !call;
    });
    return entry.parts.length > 0;
  });
}
