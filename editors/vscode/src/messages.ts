// Text on its way to the user.

/** Keeps VS Code from reading links and icons into text that came from the user's files. */
export function plain(text: string): string {
  return text.replace(/([\]$])\(/g, "$1\u200b(");
}

export function describe(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
