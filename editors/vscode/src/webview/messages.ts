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
  problem: string | null;
}
