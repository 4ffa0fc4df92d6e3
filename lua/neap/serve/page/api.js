// Requests to the server. Addresses are relative, so each has the page's token in it.

/** @typedef {Record<string, Scalar | number[] | undefined>} Query */

/** The server answered, and said no. */
export class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** The server did not answer. */
export class Disconnected extends Error {}

/** @param {string} name @param {Query} query @param {RequestInit} [options] */
async function request(name, query, options) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(given.map(([key, value]) => [key, String(value)]));
  let response, bytes;
  try {
    response = await fetch(`api/${name}${given.length ? "?" : ""}${search}`, { cache: "no-store", ...options });
    bytes = await response.arrayBuffer();
  } catch {
    throw new Disconnected("The server did not answer.");
  }
  if (response.ok) return { bytes, headers: response.headers };
  const isJson = response.headers.get("Content-Type")?.includes("json");
  throw new Refusal(isJson ? parse(bytes).error : `The server replied ${response.status}.`, response.status);
}

/** @param {ArrayBuffer | Uint8Array} bytes */
const parse = (bytes) => JSON.parse(new TextDecoder().decode(bytes), (_, value) => value ?? undefined);

/**
 * @template {keyof Replies} Name
 * @param {Name} name @param {Query} [query]
 * @returns {Promise<Replies[Name]>}
 */
export async function get(name, query = {}) {
  return parse((await request(name, query)).bytes);
}

/** @param {string} name @param {object} body @returns {Promise<State>} */
export async function post(name, body) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return parse((await request(name, {}, options)).bytes);
}

/** @param {Query} query @returns {Promise<{ info: FrameInfo, packed: Uint8Array }>} */
export async function getFrame(query) {
  const { bytes } = await request("frame", query);
  const length = new DataView(bytes).getUint32(0, true);
  return { info: parse(new Uint8Array(bytes, 4, length)), packed: new Uint8Array(bytes, 4 + length) };
}

/** @param {string} name @param {Query} query */
export async function getFile(name, query) {
  const { bytes, headers } = await request(name, query);
  return new File([bytes], decodeURIComponent(headers.get("Content-Disposition")?.split("UTF-8''")[1] ?? name));
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
