---@type vim.lsp.Config
return {
  cmd = { "choir-lsp", "--stdio" },
  filetypes = { "choir" },
  root_markers = { "choir.toml", ".git" },
}
