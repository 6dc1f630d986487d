(module (members) @class.inside) @class.around
(test (members) @test.inside) @test.around
(function (block) @function.inside) @function.around
(transition (clauses) @function.inside) @function.around
(service (steps) @function.inside) @function.around
(parameter) @parameter.inside
(comment) @comment.inside
(comment)+ @comment.around
