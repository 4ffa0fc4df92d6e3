// The menu of files to download.
import { getFile, messageOf } from "./api.js";
import { find, make } from "./dom.js";
import { notify } from "./notices.js";
import { viewport } from "./picture.js";

const KEEP_MILLISECONDS = 60000;

/** @param {string} name @param {import("./api.js").Query} [query] */
async function download(name, query = {}) {
  find("downloads").hidePopover();
  try {
    const file = await getFile(name, query);
    const href = URL.createObjectURL(file);
    make("a", { href, download: file.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), KEEP_MILLISECONDS);
  } catch (error) {
    notify(messageOf(error), "error");
  }
}

find("download-csv").onclick = () => download("metrics.csv");
find("download-picture").onclick = () => download("picture.png", viewport());
find("download-save").onclick = () => download("save.neap");
