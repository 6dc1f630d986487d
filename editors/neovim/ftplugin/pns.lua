vim.treesitter.start()
vim.bo.commentstring = "// %s"
vim.bo.comments = ":///,://!,://"
vim.bo.expandtab = true
vim.bo.shiftwidth = 4
vim.bo.smartindent = true
vim.wo[0][0].foldexpr = "v:lua.vim.treesitter.foldexpr()"
vim.b.undo_ftplugin = "setlocal commentstring< comments< expandtab< shiftwidth< smartindent< foldexpr<"
  .. " | call v:lua.vim.treesitter.stop()"
