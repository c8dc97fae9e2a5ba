// `choir check` as a task.

import * as vscode from "vscode";
import type { Programs } from "./programs";

interface Definition extends vscode.TaskDefinition {
  args?: string[];
}

export class Tasks implements vscode.TaskProvider {
  constructor(private readonly programs: Programs) {}

  async provideTasks(): Promise<vscode.Task[]> {
    // Whoever lists the tasks of another language should not hear that `choir` is missing.
    const program = await this.programs.commandLine().catch(() => undefined);
    const folders = vscode.workspace.workspaceFolders ?? [];
    return program === undefined ? [] : folders.map((folder) => check(program, { type: "choir" }, folder, "check"));
  }

  async resolveTask({ definition, scope, name }: vscode.Task): Promise<vscode.Task> {
    return check(await this.programs.commandLine(), definition, scope ?? vscode.TaskScope.Workspace, name);
  }
}

function check(
  program: string,
  definition: Definition,
  scope: vscode.WorkspaceFolder | vscode.TaskScope,
  name: string,
) {
  const execution = new vscode.ProcessExecution(program, ["check", "--format", "short", ...(definition.args ?? [])]);
  const task = new vscode.Task(definition, scope, name, "choir", execution, "$choir");
  task.group = vscode.TaskGroup.Build;
  return task;
}
