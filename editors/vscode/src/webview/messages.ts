// What the extension tells the preview's page.

export interface Stage {
  source: string;
  entry: string;
}

export interface Update {
  /** The page hands this back when the window reloads. */
  stage: Stage;
  /** The last good picture, in base64. */
  png: string | null;
  /** Whether the last attempt gave no picture. A problem beside a new picture is only a warning. */
  hasFailed: boolean;
  problem: string | null;
}
