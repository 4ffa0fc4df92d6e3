// Starts a server and a browser's page for a test, and ends them with it. Every wait is for a condition.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import readline from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const NEAP = process.env.NEAP ?? path.join(ROOT, "build/neap");
const PATIENCE = 60000;
export const CHROMIUM = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
export const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export const launch = () => chromium.launch({ executablePath: CHROMIUM, args: FLAGS });

/** Calls `check` until it throws nothing, and returns what it does. */
export async function eventually(check) {
  for (const deadline = Date.now() + PATIENCE; ; await sleep(20)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Waits for an element's text, or an input's value, to equal a string or match a pattern. */
export const shows = (locator, expected) =>
  eventually(async () => {
    const text = await locator.evaluate((it) => (it.matches("input, select") ? it.value : it.innerText));
    (expected instanceof RegExp ? assert.match : assert.equal)(text, expected);
    return text;
  });

export const neap = (...args) => execFileSync(NEAP, args, { encoding: "utf8", stdio: "pipe" });

/** Runs a command of neap whose first line is an address. */
export async function start(args) {
  const child = spawn(NEAP, args, { stdio: ["ignore", "pipe", "pipe"] });
  const ended = once(child, "close");
  let said = "";
  child.stderr.on("data", (text) => (said += text));
  const [url] = await Promise.race([once(readline.createInterface(child.stdout), "line"), ended]);
  assert.match(String(url), /^http:\/\/127\.0\.0\.1:/, said);
  return { url, child, stop: () => (child.kill("SIGKILL"), ended) };
}

/** The page as a user meets it, and the server's own answers to compare that with. */
class Visit {
  constructor(page, server, script) {
    Object.assign(this, { page, server, script, folder: path.dirname(script) });
  }

  async ask(name, options) {
    const response = await fetch(`${this.server.url}api/${name}`, options);
    assert.equal(response.status, 200, name);
    return response.json();
  }

  tell = (name, body = {}) => this.ask(name, { method: "POST", body: JSON.stringify(body) });
  hash = async () => (await this.ask("hash")).hash;
  at = (selector) => this.page.locator(selector);
  label = (text) => this.page.getByLabel(text, { exact: true });
  press = (name) => this.page.getByRole("button", { name, exact: true }).click();
  tab = (name) => this.page.getByRole("tab", { name }).click();

  async enter(locator, text) {
    await locator.fill(text);
    await locator.press("Enter");
  }

  /** Waits for the world to be paused at a tick, and for the page to say so. */
  async reaches(tick) {
    await eventually(async () => {
      const { history, ...state } = await this.ask("state");
      assert.deepEqual([state.tick, state.running, history.seeking ?? null], [tick, false, null]);
    });
    await shows(this.at("#tick"), String(tick));
  }

  /** Steps without the page, to get somewhere quickly. */
  async skip(ticks) {
    const { tick } = await this.ask("state");
    await this.tell("step", { ticks });
    await this.reaches(tick + ticks);
  }

  /** What the server said of the frame that shows, once that passes `check`. */
  frame(check = () => true) {
    return eventually(async () => {
      const frame = await this.page.evaluate(() => window.lastFrame);
      assert.ok(frame && check(frame), `the frame is ${JSON.stringify(frame)}`);
      return frame;
    });
  }

  /** The pixels of a canvas. */
  pixels = (selector = "#picture") =>
    this.at(selector)
      .first()
      .evaluate((canvas) => canvas.toDataURL());

  /** Where a point of the world is in the picture. */
  async place(x, y) {
    const frame = await this.frame();
    return { x: frame.width / 2 + (x - frame.x) * frame.scale, y: frame.height / 2 - (y - frame.y) * frame.scale };
  }

  /** Saves the script with a change. */
  edit(from, to) {
    const text = fs.readFileSync(this.script, "utf8");
    assert.ok(text.includes(from), `the script has no ${from}`);
    fs.writeFileSync(`${this.script}~`, text.replace(from, to));
    fs.renameSync(`${this.script}~`, this.script);
  }

  async download(name) {
    await this.press("Download");
    const arrival = this.page.waitForEvent("download");
    await this.page.getByRole("button", { name }).click();
    const download = await arrival;
    const file = path.join(this.folder, download.suggestedFilename());
    await download.saveAs(file);
    return file;
  }
}

/**
 * Serves a copy of a script's folder, paused, and opens the page. The test fails if the page throws, breaks its content
 * policy, or asks for anything that the server does not have.
 */
export async function visit(t, browser, script, { command = ["serve", "--paused"], ...options } = {}) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "neap-page-"));
  fs.cpSync(path.dirname(path.join(ROOT, script)), folder, { recursive: true });
  const copy = path.join(folder, path.basename(script));
  const server = await start([command[0], copy, ...command.slice(1)]);
  const faults = [];
  let context = null;
  t.after(async () => {
    await context?.close();
    await server.stop();
    fs.rmSync(folder, { recursive: true });
    assert.deepEqual(faults, []);
  });
  context = await browser.newContext({ viewport: { width: 1200, height: 760 }, ...options });
  context.setDefaultTimeout(PATIENCE);
  const page = await context.newPage();
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
  page.on("request", (it) => it.url().startsWith(server.url) || it.url().startsWith("blob:") || faults.push(it.url()));
  page.on("response", (response) => response.status() === 404 && faults.push(`404 ${response.url()}`));
  await page.addInitScript(() => addEventListener("frame", ({ detail }) => (window.lastFrame = detail), true));
  await page.goto(server.url);
  await page.locator("#transport:not([inert])").waitFor();
  return new Visit(page, server, copy);
}
