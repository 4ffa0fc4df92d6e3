-- Declares nothing.
return function() end
