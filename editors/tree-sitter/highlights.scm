; For all editors. A later pattern wins over an earlier one.

(identifier) @variable
(wildcard) @variable
((identifier) @type (#match? @type "^[A-Z]"))
((identifier) @constant (#match? @constant "^[A-Z][A-Z0-9_]+$"))
((identifier) @type.builtin (#any-of? @type.builtin "bool" "int" "real" "string"))

(member name: (identifier) @property)
(argument name: (identifier) @property)
(place name: (identifier) @property)
(variable name: (identifier) @property)
(promotion name: (identifier) @property)
(parameter name: (identifier) @variable.parameter)
(constant name: (identifier) @constant)
(enum name: (identifier) @constant)
(_ label: (identifier) @label)

((call callee: (identifier) @function) (#match? @function "^[^A-Z]"))
(function name: (identifier) @function)
(condition name: (identifier) @function)
(transition name: (identifier) @function)
(property name: (identifier) @function)
(service name: (identifier) @function)
(run name: (identifier) @function)
(test name: (identifier) @function)

(arc tokens: (identifier) @property)
(arc tokens: (call callee: (identifier) @property))

(integer) @number
(number) @number
(boolean) @boolean
(string) @string
(comment) @comment

(function rounding: (identifier) @keyword)
((step . (identifier) @keyword .) (#eq? @keyword "break"))

[
  "absent" "after" "always" "and" "any" "as" "assert" "atomic" "automaton" "cases" "cells" "check" "choose"
  "component" "condition" "const" "covers" "decision" "delay" "each" "else" "enum" "eventually" "every"
  "exists" "expand" "expect" "extend" "fair" "fn" "for" "forall" "from" "fuse" "given" "goto" "if" "implies"
  "in" "init" "instance" "interface" "interpolate" "into" "invariant" "let" "link" "loop" "measure" "mock"
  "module" "never" "next" "not" "of" "or" "param" "passive" "place" "possibly" "post" "pre" "priority"
  "provides" "pub" "put" "rate" "read" "real" "receive" "receives" "record" "remove" "requires" "reset"
  "return" "round" "run" "scenario" "select" "send" "sends" "signal" "some" "state" "step" "strong" "take"
  "test" "transition" "type" "until" "use" "var" "vary" "weight" "when" "while" "with" "within"
] @keyword

["=" "==" "!=" "<" "<=" ">" ">=" "+" "-" "*" "/" "%" ".." "..=" "->" "=>"] @operator
["(" ")" "[" "]" "{" "}"] @punctuation.bracket
["," ";" ":" "::" "."] @punctuation.delimiter
