// Everything that the page does, on two samples.
import assert from "node:assert/strict";
import fs from "node:fs";
import { after, describe, it } from "node:test";
import { eventually, launch, neap, shows, visit } from "./harness.js";

const SAMPLES = [
  {
    script: "samples/colony.lua",
    metric: { title: "colonists", column: "colonists" },
    param: { name: "colonists", value: "120" },
    drawn: { component: "Position", filter: "Position where Position.x > 48", passes: ([x]) => x > 48 },
    edit: { field: "Health.points", value: "12.5" },
    resource: "Store.wood",
    systems: { first: "aim", mover: "walk", moved: "Position.x" },
    line: "local FULL_PACK, FULL_HEALTH = 3, 30",
  },
  {
    script: "samples/epidemic/epidemic.lua",
    metric: { title: "people", column: "people_ill" },
    param: { name: "beta", value: "0.5" },
    drawn: { component: "Person", filter: "Person where Person.age > 30", passes: ([age]) => age > 30 },
    edit: { field: "Person.age", value: "99" },
    resource: "Outbreak.ill",
    systems: { first: "meet", mover: "sicken", moved: "Outbreak.ill" },
    line: 'world:component("Exposure", { hours = "f32" })',
  },
];

const browser = await launch();
after(() => browser.close());

const fieldOf = (records, path) => {
  const [owner, name] = path.split(".");
  return records.find((record) => record.name === owner).fields.find((field) => field.name === name).text;
};

/** In the page: whether a canvas has the pixels of a PNG. */
async function showsPng(canvas, base64) {
  const image = await createImageBitmap(new Blob([Uint8Array.from(atob(base64), (it) => it.charCodeAt(0))]));
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(image, 0, 0);
  const [shown, wanted] = [canvas.getContext("2d"), copy].map((it) => it.getImageData(0, 0, image.width, image.height));
  return shown.data.every((byte, at) => byte === wanted.data[at]);
}

/** Selects the first row that a filter lists, and returns its id. */
async function selectFirst(app, filter) {
  const [{ id }] = (await app.ask(`entities?filter=${encodeURIComponent(filter)}`)).rows;
  await app.tab("Entities");
  await app.enter(app.label("Filter"), filter);
  await shows(app.at("#columns"), /\./);
  await app
    .at("#rows")
    .getByRole("button", { name: `#${id}`, exact: true })
    .click();
  await shows(app.at("#selected"), `Entity #${id}`);
  return id;
}

for (const { script, metric, param, drawn, edit, resource, systems, line } of SAMPLES) {
  describe(`the page, on ${script},`, { concurrency: 2 }, () => {
    it("draws the views and plots live, pans and zooms, and leaves the hash as a plain run's", async (t) => {
      const app = await visit(t, browser, script);
      const fitted = await app.frame((frame) => frame.marks > 0);
      const atStart = await app.pixels();
      await app.skip(3);
      await app.frame((frame) => frame.tick === 3);
      assert.notEqual(await app.pixels(), atStart);
      const picture = fs.readFileSync(await app.download("Picture PNG"), "base64");
      await eventually(async () => assert.ok(await app.at("#picture").evaluate(showsPng, picture)));
      const plot = await app.pixels(".plot canvas");

      await app.label("Speed").selectOption("0.1×");
      await app.press("Run");
      await app.frame((frame) => frame.tick > 4);
      await selectFirst(app, drawn.component);
      await app.tab("Systems");
      await app.at(".lane.thread .system").first().waitFor({ state: "attached" });
      await app.tab("Metrics");
      await app.page
        .getByRole("button", { name: /^What last changed/ })
        .first()
        .click();
      await shows(app.at(".blame").first(), /tick/);
      await app.at("#picture").hover({ position: { x: 300, y: 200 } });
      await app.page.mouse.wheel(0, -300);
      const zoomed = await app.frame((frame) => frame.scale > 1.5 * fitted.scale);
      await app.page.mouse.down();
      const box = await app.at("#picture").boundingBox();
      await app.page.mouse.move(box.x + 400, box.y + 250, { steps: 2 });
      await app.page.mouse.up();
      const near = (a, b) => Math.abs(a - b) * zoomed.scale < 1;
      await app.frame(({ x, y }) => near(x, zoomed.x - 100 / zoomed.scale) && near(y, zoomed.y + 50 / zoomed.scale));
      await app.press("Fit");
      await app.frame((frame) => frame.scale < 1.1 * fitted.scale);
      // Not by the button, which would run it again if the script has stopped it by now.
      await app.reaches((await app.tell("pause")).tick);

      const { tick, hash } = await app.ask("hash");
      assert.match(neap("run", app.script, "--ticks", String(tick), "--hash"), new RegExp(hash));
      const { last } = (await app.ask("metrics")).series.find(({ name }) => name === metric.column);
      await shows(app.at(".plot figcaption").first(), new RegExp(`^${metric.title}\\s.*\\b${last}\\b`, "s"));
      assert.notEqual(await app.pixels(".plot canvas"), plot);

      const { marks } = await app.frame((frame) => frame.tick === tick);
      await app.at("#views input").last().uncheck();
      await app.frame((frame) => frame.marks < marks);
    });

    it("steps a tick or a system, and takes a speed, a param and a seed", async (t) => {
      const app = await visit(t, browser, script);
      await app.press("Step a system");
      await shows(app.at("#status"), `Paused after ${systems.first}`);
      assert.equal((await app.ask("state")).tick, 0);
      await app.press("Step a tick");
      await app.reaches(1);
      const first = await app.hash();

      await app.label("Speed").selectOption("0.02×");
      await app.press("Run");
      await shows(app.at("#status"), "Running");
      assert.equal((await app.ask("state")).speed, 0.02);
      await app.press("Pause");
      await shows(app.at("#status"), "Paused");

      await app.enter(app.page.getByRole("spinbutton", { name: param.name }), param.value);
      await app.page.getByRole("button", { name: `Reset ${param.name}` }).waitFor();
      await app.label("Seed").fill("7");
      await app.press("Restart");
      await eventually(async () => assert.equal((await app.ask("state")).seed, 7));
      await app.reaches(0);
      await app.skip(1);
      const hash = await app.hash();
      assert.notEqual(hash, first);
      const same = ["--ticks", "1", "--hash", "--seed", "7", "--set", `${param.name}=${param.value}`];
      assert.match(neap("run", app.script, ...same), new RegExp(hash));
    });

    it("shows a saved mistake with its line, keeps the world, and reloads the fix", async (t) => {
      const app = await visit(t, browser, script);
      await app.skip(2);
      const hash = await app.hash();
      const number = fs.readFileSync(app.script, "utf8").split(line)[0].split("\n").length;
      app.edit(line, `${line} = = oops`);
      await shows(app.at("#problem mark"), new RegExp(`^${number}.*oops`, "s"));
      await shows(app.at("#problem .heading code"), new RegExp(`\\.lua:${number}$`));
      assert.equal(await app.hash(), hash);

      app.edit(" = = oops", "");
      app.edit("  world:metric(", '  world:metric("answer", function() return 42 end)\n  world:metric(');
      await app.at("#problem").waitFor({ state: "hidden" });
      await eventually(async () => {
        await app.skip(1);
        assert.match(await app.at("#plots").innerText(), /answer\s+42/);
      });
    });

    it("selects a clicked mark, pages through a filtered table, and edits", async (t) => {
      const app = await visit(t, browser, script);
      await app.tab("Entities");
      await app.enter(app.label("Filter"), "Nonesuch");
      await shows(app.at("#filter-error"), /Nonesuch/);
      const { total, rows } = await app.ask(`entities?filter=${encodeURIComponent(drawn.filter)}&offset=50&limit=50`);
      await app.enter(app.label("Filter"), drawn.filter);
      await shows(app.at("#page-range"), `1–50 of ${total.toLocaleString("en")}`);
      await app.press("Next page");
      await shows(app.at("#page-range"), /^51–/);
      assert.deepEqual(
        await app.at("#rows button").allInnerTexts(),
        rows.map(({ id }) => `#${id}`),
      );
      assert.ok(drawn.passes([Number(await app.at("#rows td").nth(1).innerText())]));

      // Moved clear of the crowd, it is the only mark under the pointer.
      const id = await selectFirst(app, drawn.component);
      const field = async (path) => fieldOf((await app.ask(`entity?id=${id}`)).components, path);
      await app.press("Zoom out");
      const before = await app.frame((frame) => frame.selected);
      const x = Math.round(before.x - (0.45 * before.width) / before.scale);
      await app.enter(app.label(`${drawn.component}.x`), String(x));
      const { selected } = await app.frame((frame) => frame.selected?.x === x);
      await app.press("Deselect");
      await shows(app.at("#selected"), "Selection");
      await app.at("#picture").click({ position: await app.place(selected.x, selected.y) });
      await shows(app.at("#selected"), `Entity #${id}`);

      const old = await field(edit.field);
      await app.enter(app.label(edit.field), "os.exit()");
      await app.at("#records .error:visible").waitFor();
      assert.equal(await field(edit.field), old);
      await app.enter(app.label(edit.field), edit.value);
      await eventually(async () => assert.equal(await field(edit.field), edit.value));
      await app.enter(app.label(resource), "321");
      await eventually(async () => assert.equal(fieldOf((await app.ask("resources")).resources, resource), "321"));
    });

    it("shows the plan, and switches a system off", async (t) => {
      const app = await visit(t, browser, script);
      await app.tab("Systems");
      await app.skip(3);
      await shows(app.at("#timeline figcaption"), /^Tick 3 took [\d.]+ [µm]?s$/);
      const plan = await app.ask("plan");
      assert.deepEqual(await app.at(".lane.thread small").allInnerTexts(), plan.threads);
      assert.match(await app.at(".lane.stages span").first().getAttribute("title"), /^update 1: \d/);
      assert.ok((await app.at(`.lane.thread [title*="${systems.mover}"]`).count()) > 0);
      for (const [i, { name, pack, not_compiled, will_compile }] of plan.systems.entries()) {
        const text = await app.at("#plan tbody").nth(i).innerText();
        for (const part of [name, pack, !will_compile && not_compiled]) assert.ok(!part || text.includes(part), text);
      }
      const row = app.at("#plan tbody").filter({ has: app.label(`Run ${systems.mover}`) });
      await shows(row, /(Compiled|Lua).*\d [µm]?s/s);
      await app.press(systems.mover);
      await shows(row.locator(".details"), /\.lua:\d+/);

      const mover = async () => (await app.ask("plan")).systems.find(({ name }) => name === systems.mover);
      await app.label(`Run ${systems.mover}`).click();
      await eventually(async () => assert.equal((await mover()).enabled, false));
      const { runs } = await mover();
      await app.skip(2);
      assert.equal((await mover()).runs, runs);
    });

    it("rewinds, says what changed a field, goes on from there, and downloads", async (t) => {
      const app = await visit(t, browser, script);
      await app.skip(5);
      const early = await app.hash();
      await app.skip(5);
      const late = await app.hash();

      const { x, y, width, height } = await app.label("Rewind").boundingBox();
      await app.page.mouse.move(x + width - 8, y + height / 2);
      await app.page.mouse.down();
      await app.page.mouse.move(x + width / 2, y + height / 2, { steps: 4 });
      await app.page.mouse.up();
      await app.reaches(5);
      await app.frame((frame) => frame.tick === 5);
      assert.equal(await app.hash(), early);
      await app.press("To the latest tick");
      await app.reaches(10);
      assert.equal(await app.hash(), late);

      await selectFirst(app, drawn.component);
      await app.press(`What last changed ${systems.moved}?`);
      const blame = await shows(app.at(".blame:visible"), new RegExp(`${systems.mover}.* in tick \\d+`));
      const changed = Number(blame.match(/tick (\d+)/)[1]);
      await app.enter(app.at("#tick"), "2");
      await app.reaches(2);
      await app.press(`tick ${changed}`);
      await app.reaches(changed);

      await app.enter(app.at("#tick"), "4");
      await app.reaches(4);
      await app.press("Step a tick");
      await app.reaches(5);
      await shows(app.at("#history-note"), "of 5");
      assert.equal(await app.hash(), early);

      const csv = fs
        .readFileSync(await app.download("Metrics CSV"), "utf8")
        .trimEnd()
        .split("\n");
      assert.ok(csv[0].split(",").includes(metric.column));
      assert.match(csv.at(-1), /^5,/);
      const png = fs.readFileSync(await app.download("Picture PNG"));
      assert.deepEqual([png.toString("latin1", 1, 4), png.readUInt32BE(16)], ["PNG", (await app.frame()).width]);
      const save = await app.download("Save of this tick");
      assert.match(neap("run", app.script, "--load", save, "--ticks", "5", "--hash"), new RegExp(late));
    });
  });
}

describe("the inspector", { concurrency: 2 }, () => {
  it("follows a relation's links, and comes back", async (t) => {
    const app = await visit(t, browser, "samples/epidemic/epidemic.lua");
    const id = await selectFirst(app, "Person");
    const [other] = (await app.ask(`entity?id=${id}`)).links[0].ends;
    await app
      .at("#links")
      .getByRole("button", { name: `#${other.id}`, exact: true })
      .first()
      .click();
    await shows(app.at("#selected"), `Entity #${other.id}`);
    await shows(app.label("Person.age"), fieldOf((await app.ask(`entity?id=${other.id}`)).components, "Person.age"));
    await app.press("Back to the previous selection");
    await shows(app.at("#selected"), `Entity #${id}`);
  });

  it("follows a field that refers to an entity, and edits a clicked cell", async (t) => {
    const app = await visit(t, browser, "samples/colony.lua");
    const { id } = (await app.ask("entities")).rows[9];
    await selectFirst(app, "Unit");
    await app.enter(app.label("Unit.foe"), `#${id}`);
    await app.press("Follow Unit.foe");
    await shows(app.at("#selected"), `Entity #${id}`);

    await shows(app.at("#views"), /^(?!.*false).*Map\.rock/s);
    await app.at("#picture").click({ position: await app.place(3.5, 90.5) });
    await shows(app.at("#selected"), "Cell of Map 3, 90");
    await app.page.getByRole("switch", { name: "Map.rock" }).click();
    await eventually(async () => assert.equal(fieldOf([await app.ask("cell?grid=Map&at=3,90")], "Map.rock"), "true"));
  });
});
