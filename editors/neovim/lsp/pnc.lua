return {
  cmd = { "pnc", "lsp" },
  filetypes = { "pns" },
  root_dir = function(buffer, use)
    use(vim.fs.root(buffer, { "pnc.toml", ".git" }) or vim.fs.dirname(vim.api.nvim_buf_get_name(buffer)))
  end,
}
