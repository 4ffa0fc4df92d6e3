-- The abstract values of the purity proof, and sets of them.
--
-- An atom stands for all the run-time values of one origin, such as the tables that one constructor makes. A set lists
-- the atoms that a variable may hold. Nil, booleans and numbers have no atom: every set may also hold those.

---@class neap.Atom
---@field kind "text"|"made"|"captured"|"function"|"builtin"|"context"|"container"|"view"|"array"|"record"|"walk"
---@field alone neap.Atoms the set of only this
---@field [string] any by kind

---A list of atoms, each of which is also a key. A set never changes once it is made.
---@alias neap.Atoms table

---Arguments or results: a set for each place, and `rest` for all later places. The place `sure` is never nil.
---@alias neap.Tuple { [integer]: neap.Atoms, rest: neap.Atoms?, sure: integer? }

local atoms = {}

-- Each proof runs once, so traces would cost more than they save.
jit.off(true, true)

---@type neap.Atoms
local NONE = {}
atoms.NONE = NONE

---@param atom table with its `kind`
---@return neap.Atom
function atoms.new(atom)
  atom.alone = { atom, [atom] = true }
  return atom
end

---Any string. A constant string has an atom of its own, with `text`. This is also the key for "any string key".
atoms.TEXT = atoms.new { kind = "text" }

---The key for "any key that is not a string".
atoms.OTHER = {}

---Returns `a` itself if that has all of `b`.
---@param a neap.Atoms?
---@param b neap.Atoms?
---@return neap.Atoms
function atoms.union(a, b)
  if not (a and a[1]) then return b and b[1] and b or NONE end
  local result = a
  for _, atom in ipairs(b ~= a and b or NONE) do
    if not a[atom] then
      if result == a then
        result = {}
        for i, old in ipairs(a) do
          result[i], result[old] = old, true
        end
      end
      result[#result + 1], result[atom] = atom, true
    end
  end
  return result
end

---Adds to the set at `holder[key]`, and notes in the proof if that changed it.
---@param proof neap.Proof
---@param holder table
---@param key any
---@param set neap.Atoms?
function atoms.grow(proof, holder, key, set)
  local old = holder[key] or NONE
  holder[key] = atoms.union(old, set)
  if holder[key] ~= old then proof.has_grown = true end
end

---@param tuple neap.Tuple
---@param place integer
---@return neap.Atoms
function atoms.at(tuple, place) return tuple[place] or tuple.rest or NONE end

---All that a tuple may have from that place on.
---@param tuple neap.Tuple
---@param first integer
---@return neap.Atoms
function atoms.from(tuple, first)
  local set = tuple.rest or NONE
  for i = first, #tuple do
    set = atoms.union(set, tuple[i])
  end
  return set
end

-- Recursion can lengthen a tuple without end.
local MOST_PLACES = 12

---Adds a tuple, from its place `first` on, to another. Says whether that changed it.
---@param into neap.Tuple
---@param tuple neap.Tuple
---@param first integer
---@return boolean
function atoms.merge(into, tuple, first)
  local count, has_grown = math.max(#into, math.min(#tuple - first + 1, MOST_PLACES)), false
  for i = 1, count + 1 do
    local key = i <= count and i or "rest"
    local old = into[key] or into.rest or NONE
    into[key] = atoms.union(old, i <= count and atoms.at(tuple, first + i - 1) or atoms.from(tuple, first + count))
    has_grown = has_grown or into[key] ~= old
  end
  return has_grown
end

---Ends the proof, which has failed.
---@param proof neap.Proof
---@param format string
---@param ... any
function atoms.refuse(proof, format, ...)
  error({ reason = ("%s:%d: %s"):format(proof.file, proof.line, format:format(...)) }, 0)
end

return atoms
