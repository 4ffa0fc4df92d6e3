// Measures the frames a second that the page shows of the fountain, at its own speed and at full speed.
//
//   node spec/page/frame_rate.js      after ./dev test page has installed the tools
import os from "node:os";
import { eventually, launch, ROOT, start } from "./harness.js";

const SETTLED_TICK = 300;
const SECONDS = 8;

const browser = await launch();
const server = await start(["serve", `${ROOT}samples/fountain.lua`]);
try {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.addInitScript(() => {
    window.shown = [];
    addEventListener("frame", ({ detail }) => window.shown.push({ ...detail, at: performance.now() }), true);
  });
  await page.goto(server.url);
  await eventually(() => page.waitForFunction((tick) => window.shown.at(-1)?.tick > tick, SETTLED_TICK));
  for (const speed of ["1×", "Max"]) {
    await page.getByLabel("Speed").selectOption(speed);
    await page.evaluate(() => (window.shown.length = 0));
    await page.waitForTimeout(1000 * SECONDS);
    const shown = await page.evaluate(() => window.shown);
    const [first, last] = [shown[0], shown.at(-1)];
    const perSecond = (count) => ((1000 * count) / (last.at - first.at)).toFixed(1);
    console.log(
      `${speed}: ${perSecond(shown.length - 1)} frames/s, ${perSecond(last.tick - first.tick)} ticks/s;`,
      `${last.drawn} of ${last.marks} marks at ${last.width}×${last.height}; load ${os.loadavg()[0]}`,
    );
  }
} finally {
  await browser.close();
  await server.stop();
}
