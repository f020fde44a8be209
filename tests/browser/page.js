// Opens a page in headless Chromium. Each line of input is a call of Playwright's Page, as
// ["click", "button"], and each line of output its result.
const { chromium } = require("playwright-core");
const readline = require("node:readline");

const OFFLINE_FLAGS = [
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
];

async function main() {
  const browser = await chromium.launch({ executablePath: process.argv[2], args: OFFLINE_FLAGS });
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, offline: true });
  page.setDefaultTimeout(120000);
  const errors = [];
  page.on("pageerror", (error) => errors.push(`${error}`));
  page.on("console", (message) => message.type() == "error" && errors.push(message.text()));
  page.on("dialog", (dialog) => errors.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => /^http/.test(request.url()) && errors.push(request.url()));
  const extras = {
    takeErrors: () => errors.splice(0),
    getTexts: (selector) => page.locator(selector).allTextContents(),
    goto: async (url) => void (await page.goto(url)),
    async downloadFile(keys, path) {
      const [file] = await Promise.all([page.waitForEvent("download"), page.keyboard.press(keys)]);
      await file.saveAs(path);
    },
  };
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [method, ...args] = JSON.parse(line);
    try {
      const result = await (extras[method] ?? page[method].bind(page))(...args);
      console.log(JSON.stringify({ result: /^wait|screenshot/.test(method) ? null : result }));
    } catch (error) {
      console.log(JSON.stringify({ error: `${error}` }));
    }
  }
  await browser.close();
}

main();
