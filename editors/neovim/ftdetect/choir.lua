vim.filetype.add({ extension = { choir = "choir" } })
