// Repeats a request whenever its answer may have changed: the engine of the side views and the preview.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";
import { describe } from "./messages";
import { isInterruption } from "./protocol";
import type { Server } from "./server";

/** The pause in typing after which a view is brought up to date. */
const PAUSE_MS = 100;

export interface Subject<Answer> {
  ask(client: LanguageClient, token: vscode.CancellationToken): Promise<Answer>;
  show(answer: Answer): void;
  fail(problem: string): void;
}

export class Follower<Answer> implements vscode.Disposable {
  private timer: NodeJS.Timeout | undefined;
  private request: vscode.CancellationTokenSource | undefined;
  private readonly subscriptions: vscode.Disposable;

  constructor(
    private readonly server: Server,
    private readonly source: vscode.Uri,
    private readonly subject: Subject<Answer>,
  ) {
    this.subscriptions = vscode.Disposable.from(
      server.onDidChange(() => {
        this.refreshSoon();
      }),
      vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
        if (contentChanges.length > 0 && document.uri.toString() === source.toString()) {
          this.refreshSoon();
        }
      }),
    );
  }

  refreshSoon(): void {
    this.cancel();
    this.timer = setTimeout(() => void this.refresh(), PAUSE_MS);
  }

  async refresh(): Promise<void> {
    this.cancel();
    const { token } = (this.request = new vscode.CancellationTokenSource());
    try {
      // A view can outlive the tab of its source, and the server answers for open documents.
      await vscode.workspace.openTextDocument(this.source);
      const answer = await this.subject.ask(await this.server.connection(), token);
      if (!token.isCancellationRequested) {
        this.subject.show(answer);
      }
    } catch (error) {
      if (token.isCancellationRequested) {
        return;
      }
      if (isInterruption(error)) {
        this.refreshSoon();
      } else {
        this.subject.fail(describe(error));
      }
    }
  }

  dispose(): void {
    this.cancel();
    this.subscriptions.dispose();
  }

  private cancel(): void {
    clearTimeout(this.timer);
    this.request?.cancel();
  }
}
