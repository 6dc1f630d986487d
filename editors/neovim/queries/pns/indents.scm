; Read by nvim-treesitter.

[
  (members) (clauses) (steps) (arms) (states) (block) (enum) (record) (list) (imports)
  (parameters) (arguments) (tuple) (entries) (arcs) (guard) (property) (condition)
] @indent.begin

["}" ")" "]"] @indent.branch
"}" @indent.end
(comment) @indent.auto
