(_
  [
    "check" "component" "condition" "const" "fn" "instance" "interface" "measure" "module" "param" "place"
    "provides" "receives" "requires" "scenario" "sends" "test" "transition" "var"
  ] @context
  .
  name: (identifier) @name) @item

(type_definition "type" @context name: (identifier) @name) @item
