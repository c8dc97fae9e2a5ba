vim.lsp.enable("choir")
