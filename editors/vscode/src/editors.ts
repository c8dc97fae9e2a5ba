// Where a source is on the screen.

import * as vscode from "vscode";

/** The active editor if it shows the source, else any that does. */
export function editorOf(source: vscode.Uri): vscode.TextEditor | undefined {
  const editors = [vscode.window.activeTextEditor, ...vscode.window.visibleTextEditors];
  return editors.find((editor) => editor?.document.uri.toString() === source.toString());
}

/** The column to the right of the source's, whichever editor has the focus. */
export function columnBeside(source: vscode.Uri): vscode.ViewColumn {
  const { One, Two, Three, Four, Beside } = vscode.ViewColumn;
  const next = new Map([
    [One, Two],
    [Two, Three],
    [Three, Four],
  ]);
  return next.get(editorOf(source)?.viewColumn ?? Beside) ?? Beside;
}
