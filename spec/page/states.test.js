// The page's controls and keys, and how it meets worlds that are odd, empty, broken or gone.
import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, describe, it } from "node:test";
import { eventually, launch, ROOT, shows, visit } from "./harness.js";

const browser = await launch();
after(() => browser.close());

const open = (t, name, options) => visit(t, browser, `spec/page/worlds/${name}.lua`, options);

describe("the page", { concurrency: 2 }, () => {
  it("has a control for each kind of param, and a view where none is declared", async (t) => {
    const app = await open(t, "controls");
    await app.frame((frame) => frame.marks === 120);
    await app.at("#default-view").waitFor();
    const stepTo = async (length) => {
      await app.press("Step a tick");
      await shows(app.label("Trip.length"), length);
    };
    await app.page.getByRole("slider", { name: "speed" }).press("ArrowRight");
    await shows(app.page.getByRole("spinbutton", { name: "speed" }), "1.5");
    await stepTo("1.5");
    await app.label("way").selectOption("west");
    await app.enter(app.page.getByRole("spinbutton", { name: "speed" }), "4");
    await stepTo("-2.5");
    await app.enter(app.page.getByRole("spinbutton", { name: "speed" }), "11");
    await stepTo("-6.5");
    await app.press("Reset speed to 1");
    await stepTo("-7.5");
    await app.label("frozen").click();
    await app.press("Step a tick");
    await app.reaches(5);
    assert.equal((await app.ask("resources")).resources[0].fields[0].text, "-7.5");
  });

  it("keeps what is being typed while the world changes it", async (t) => {
    const app = await open(t, "controls");
    await app.press("Run");
    await app.label("Trip.length").fill("-1000000");
    const { tick } = await app.ask("state");
    await app.frame((frame) => frame.tick > tick + 30);
    assert.equal(await app.label("Trip.length").inputValue(), "-1000000");
    await app.page.keyboard.press("Enter");
    await shows(app.label("Trip.length"), /^-99\d{4}$/);
  });

  it("works by keyboard alone", async (t) => {
    const app = await open(t, "controls");
    const keys = async (...names) => {
      for (const name of names) await app.page.keyboard.press(name);
    };
    await keys(".", ".", ".");
    await app.reaches(3);
    await keys(",");
    await app.reaches(2);
    await keys("n");
    await shows(app.at("#status"), /^Paused after/);
    await keys("Space");
    await shows(app.at("#status"), "Running");
    await keys("Space");
    await shows(app.at("#status"), "Paused");
    await keys("Shift+R");
    await app.reaches(0);

    const fitted = await app.frame((frame) => frame.tick === 0);
    await keys("v", "ArrowRight");
    await app.frame((frame) => frame.x > fitted.x);
    await keys("-");
    await app.frame((frame) => frame.scale < fitted.scale);
    await keys("Enter");
    await shows(app.at("#selected"), /^Entity #/);
    await keys("Escape", "/");
    await shows(app.at("#selected"), "Selection");
    await app.page.keyboard.type("Position where Position.y == 3\n");
    await shows(app.at("#page-range"), "1–12 of 12");
    await keys("Tab", "ArrowDown");
    await shows(app.label("Position.x"), "1");
    await keys("i", "Tab", "Tab", "7", "Enter");
    await shows(app.at("#rows td").nth(4), "7");

    await keys("9", "Escape", "?");
    await shows(app.label("Position.x"), "7");
    await app.page.getByRole("dialog", { name: "Keys" }).waitFor();
    await keys("Escape", "3");
    await app.page.getByRole("tabpanel", { name: "Systems" }).waitFor();
  });

  it("says why a tick from before a reload is missed, and moves on from there by key", async (t) => {
    const app = await open(t, "controls");
    await app.tell("step", { ticks: 1 });
    await app.reaches(1);
    await app.tell("set", { resource: "Trip", field: "length", value: "7" });
    await app.skip(2000);
    app.edit("and speed or", "and 2 * speed or");
    await shows(app.at("#notices"), /reloaded/);
    await app.enter(app.at("#tick"), "1");
    await app.reaches(1);
    await app.label("Rewind").focus();
    // Snapshots are taken by the clock, so there may be one of the next tick too.
    await eventually(async () => {
      await app.page.keyboard.press("ArrowRight");
      assert.equal((await app.ask("state")).tick, 2001);
    });
    await shows(app.at("#notices"), /can't be reached, as the script has been changed/);
  });

  it("leaves no refusal or answer standing beside a value that it was not about", async (t) => {
    const app = await open(t, "controls");
    await app.press("What last changed Trip.length?");
    await shows(app.at(".blame"), /no earlier tick/);
    await app.skip(3);
    await app.press("Ask again");
    await shows(app.at(".blame"), /travel.* in tick 3\s+2 → 3$/);
    await app.enter(app.label("Trip.length"), "far");
    await shows(app.at("#resources .error"), /takes a number/);
    await app.enter(app.at("#tick"), "1");
    await shows(app.at(".blame"), /another value/);
    await app.at("#resources .error").waitFor({ state: "hidden" });
  });

  it("restarts with a negative seed", async (t) => {
    const app = await open(t, "controls", { command: ["serve", "--paused", "--seed=-5"] });
    await app.skip(2);
    await app.press("Restart");
    await app.reaches(0);
    assert.equal((await app.ask("state")).seed, -5);
  });

  it("names a download after a script with any name", async (t) => {
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), "neap-name-"));
    t.after(() => fs.rmSync(folder, { recursive: true }));
    const script = path.join(folder, "模型 50%.lua");
    fs.writeFileSync(script, "return function() end");
    const app = await visit(t, browser, path.relative(ROOT, script));
    assert.equal(path.basename(await app.download("Save of this tick")), "模型 50%-0.neap");
  });

  it("leaves markup in names and strings as text", async (t) => {
    const app = await open(t, "markup");
    const has = (selector, word) => shows(app.at(selector), new RegExp(`<img src=x class=injected>${word}`));
    await app.skip(2);
    await has("#params label", "param");
    await has("#params select", "one");
    await has("#views", "kind");
    await has("#plots", "metric");
    await has("#plots", "value");
    await app.at(".chart").first().hover();
    await has("#resources input", "notice");
    await app.press("What last changed Notice.text?");
    await has(".blame", "system");
    await app.tab("Entities");
    await app.enter(app.label("Filter"), "Sign");
    await has("#rows", "sign");
    await app.at("#rows button").click();
    await has("#records select", "kind");
    await app.tab("Systems");
    await has("#plan", "system");
    await app.press("Step a tick");
    await has("#problem .error", "error");
    await shows(app.at("#status"), "Failed");
    assert.equal(await app.at(".injected").count(), 0);
    await app.press("Dismiss the error");
    await app.at("#problem").waitFor({ state: "hidden" });
  });

  it("says what an empty world lacks, and when the server has gone", async (t) => {
    const app = await open(t, "empty");
    await shows(app.at("#no-picture"), /world:view/);
    await shows(app.at("#no-metrics"), /world:metric/);
    await app.at("#no-params").waitFor();
    await app.tab("Entities");
    await shows(app.at("#no-rows"), /No entities/);
    await app.tab("Systems");
    await shows(app.at("#no-systems"), /world:system/);

    await app.page.context().setOffline(true);
    await shows(app.at("#status"), "Disconnected");
    await app.page.context().setOffline(false);
    await app.at("#offline").waitFor({ state: "hidden" });
    await app.press("Step a tick");
    await app.reaches(1);
    await app.server.stop();
    await shows(app.at("#offline"), /^Disconnected/);
    await app.at("#transport[inert]").waitFor();
  });

  it("starts a script that failed to load, once it is fixed", async (t) => {
    const app = await open(t, "broken", { colorScheme: "dark" });
    await shows(app.at("#problem"), /did not load.*broken\.lua:2.*f33/s);
    assert.ok(await app.at("#run").isDisabled());
    app.edit("f33", "f32");
    await app.at("#problem").waitFor({ state: "hidden" });
    await app.press("Step a tick");
    await app.reaches(1);
  });

  it("watches and pauses a game, which it cannot restart", async (t) => {
    const app = await open(t, "game", { command: ["lua"] });
    await app.frame((frame) => frame.marks === 1 && frame.tick > 2);
    assert.ok(await app.at("#restart").isHidden());
    await app.press("Pause");
    await shows(app.at("#status"), "Paused");
    const { tick } = await app.ask("state");
    await app.press("Step a tick");
    await eventually(async () => assert.equal((await app.ask("state")).tick, tick + 1));
  });
});
