[(members) (clauses) (steps) (arms) (states) (block) (enum) (record) (list) (imports)] @fold
