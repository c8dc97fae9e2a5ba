// The commands. A lens passes the file and the entry; from the palette they come from the cursor.

import * as vscode from "vscode";
import { CodeLensRequest, ExecuteCommandRequest } from "vscode-languageclient/node";
import { editorOf } from "./editors";
import { describe, plain } from "./messages";
import type { Outputs } from "./outputs";
import type { Previews } from "./previews";
import { isInterruption, type RunResult, type Target } from "./protocol";
import { isSource, type Server } from "./server";
import type { Status } from "./status";

const NO_STAGE = "This file has no fragment stage to preview.";
const NO_RUN = "Put a comment such as `// choir: run --grid 4 --block 64 --arg iota:256` above the kernel to run.";

interface Parts {
  server: Server;
  outputs: Outputs;
  previews: Previews;
  status: Status;
}

export function registerCommands({ server, outputs, previews, status }: Parts): vscode.Disposable[] {
  /** Lenses give a string, menus a URI, and the palette nothing. */
  const sourceFrom = (given?: string | vscode.Uri): vscode.Uri => {
    if (given !== undefined) {
      return typeof given === "string" ? vscode.Uri.parse(given) : given;
    }
    const document = vscode.window.activeTextEditor?.document;
    const source = document && (isSource(document) ? document.uri : outputs.sourceOf(document));
    if (source === undefined) {
      throw new Error("Open a Choir IR file first.");
    }
    return source;
  };
  const showWhole = (target: Target) => (uri?: vscode.Uri) => outputs.show(sourceFrom(uri), target);

  return [
    register("choir.showPtx", showWhole("ptx")),
    register("choir.showMsl", showWhole("msl")),
    register("choir.showHost", showWhole("host")),
    register("choir.showMachine", showWhole("machine")),
    register("choir.showOutput", (uri: string, target: Target, entry?: string | null) =>
      outputs.show(sourceFrom(uri), target, entry ?? undefined),
    ),
    register("choir.showPreview", async (uri?: string | vscode.Uri, entry?: string) => {
      const source = sourceFrom(uri);
      previews.show(source, entry ?? (await entryNearCursor(server, source, "choir.showPreview", NO_STAGE)));
    }),
    register("choir.runKernel", async (uri?: string | vscode.Uri, entry?: string) => {
      const source = sourceFrom(uri);
      await run(server, source, entry ?? (await entryNearCursor(server, source, "choir.runKernel", NO_RUN)));
    }),
    register("choir.showArtifacts", () => status.showArtifacts(sourceFrom())),
    register("choir.restartServer", () => server.restart()),
    register("choir.showLog", () => {
      server.log.show(true);
    }),
  ];
}

function register(name: string, action: (...args: never[]) => Promise<void> | void): vscode.Disposable {
  return vscode.commands.registerCommand(name, async (...args: never[]) => {
    try {
      await action(...args);
    } catch (error) {
      void vscode.window.showErrorMessage(plain(describe(error)));
    }
  });
}

/** Of the entries with a lens for this command, the last that starts at or above the cursor, else the first. */
async function entryNearCursor(
  server: Server,
  source: vscode.Uri,
  command: string,
  otherwise: string,
): Promise<string> {
  const client = await server.connection();
  const lenses = await client.sendRequest(CodeLensRequest.type, { textDocument: { uri: source.toString() } });
  const offered = (lenses ?? []).filter((lens) => lens.command?.command === command);
  const cursor = editorOf(source)?.selection.active;
  const nearest = offered.findLast((lens) => lens.range.start.line <= (cursor?.line ?? 0)) ?? offered[0];
  const entry: unknown = nearest?.command?.arguments?.[1];
  if (typeof entry !== "string") {
    throw new Error(otherwise);
  }
  return entry;
}

async function run(server: Server, source: vscode.Uri, entry: string): Promise<void> {
  const client = await server.connection();
  const progress = {
    location: vscode.ProgressLocation.Notification,
    title: plain(`Running ${entry}`),
    cancellable: true,
  };
  await vscode.window.withProgress(progress, async (_, token) => {
    const request = { command: "choir.server.run", arguments: [source.toString(), entry] };
    try {
      const { summary, findings } = (await client.sendRequest(ExecuteCommandRequest.type, request, token)) as RunResult;
      void (findings > 0 ? offerProblems(summary) : vscode.window.showInformationMessage(plain(summary)));
    } catch (error) {
      if (isInterruption(error) && !token.isCancellationRequested) {
        void vscode.window.showInformationMessage(plain(`An edit stopped the run of ${entry}.`));
      } else if (!token.isCancellationRequested) {
        throw error;
      }
    }
  });
}

async function offerProblems(summary: string): Promise<void> {
  if (await vscode.window.showWarningMessage(plain(summary), "Show Problems")) {
    await vscode.commands.executeCommand("workbench.actions.view.problems");
  }
}
