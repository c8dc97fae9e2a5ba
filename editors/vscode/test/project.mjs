// Where the tests find things.

import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as path from "node:path";

export const extension = path.dirname(import.meta.dirname);
export const examples = path.join(extension, "../../examples");
export const manifest = JSON.parse(fs.readFileSync(path.join(extension, "package.json"), "utf8"));

export function setting(name) {
  return process.env[name] ?? assert.fail(`${name} is not set; editors/test sets it`);
}
