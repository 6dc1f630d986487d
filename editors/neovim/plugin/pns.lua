vim.filetype.add({ extension = { pns = "pns" } })
vim.lsp.enable("pnc")
