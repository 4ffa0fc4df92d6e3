-- Protects the output files of `neap run` and `neap repl`. It locks them during the run, keeps a copy of a save or a
-- record that would be overwritten, and records which CSV rows belong to a save.
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local native = require "neap.base.native"
local paths = require "neap.base.paths"
local text = require "neap.base.text"

local outputs = {}

-- A save's header includes the checksum of the rest, so it identifies the save.
local SAVE_HEADER_BYTES = 48

local function hidden_beside(save, ending)
  local folder, name = paths.split(files.real(save) or save)
  return ("%s.%s.%s"):format(folder, name, ending)
end

local function identify(save)
  local file = disk.open(save, "rb")
  if not file then return nil end
  local header = file:read(SAVE_HEADER_BYTES)
  file:close()
  return native.digest(header or "")
end

---A line of the note ends with this.
local function label(table_name) return table_name and " " .. native.digest(table_name) or "" end

---Notes what the CSV and the tables hold now that a save has been written.
---@param save string
---@param rows neap.Rows?
---@param tables neap.TableFile[]?
function outputs.note_rows(save, rows, tables)
  local path, lines = hidden_beside(save, "rows"), {}
  for _, file in ipairs { { rows = rows }, unpack(tables or {}) } do
    if file.rows and file.rows.is_plain and file.rows.count > 0 then
      lines[#lines + 1] = ("%s %.0f %s%s\n"):format(identify(save), file.rows.count, file.rows.digest, label(file.name))
    end
  end
  if lines[1] then
    -- A failure is ignored: the save is complete, and a CSV can still be checked without this file, though less
    -- strictly.
    pcall(files.write, path, table.concat(lines))
  else
    disk.remove(path)
  end
end

---@param save string
---@param table_name string? nil for the metrics
---@return neap.RowsDigest? rows if they were noted for this very save
function outputs.noted_rows(save, table_name)
  local note = "\n" .. (files.read(hidden_beside(save, "rows")) or "")
  local saved, count, digest = note:match("\n(%x+) (%d+) (%x+)" .. label(table_name) .. "\n")
  return saved and saved == identify(save) and { count = tonumber(count), digest = digest } or nil
end

local function has_content(path)
  return path and path ~= "-" and files.is_file(path) and disk.attributes(path, "size") > 0
end

local function has_copy(path, ending) return files.digest(path .. ending) == files.digest(path) end

local function is_free(path, ending) return not disk.symlinkattributes(path .. ending) end

---Keeps an earlier run's save and CSVs under a free `.old` name, unless identical copies are already kept.
local function keep_old(save, csvs, is_rewritten)
  local ending, number = ".old", 1
  local function all(test)
    for _, path in ipairs { save, unpack(csvs) } do
      if not test(path, ending) then return false end
    end
    return true
  end
  while not all(is_free) do
    if all(has_copy) then return end
    number = number + 1
    ending = ".old." .. number
  end
  -- A save is replaced by a rename, so a hard link preserves it. Not every file system has those.
  if is_rewritten or not disk.link(assert(files.real(save)), save .. ending) then files.copy(save, save .. ending) end
  for _, csv in ipairs(csvs) do
    files.copy(csv, csv .. ending)
  end
  local note = hidden_beside(save, "rows")
  if files.is_file(note) then files.copy(note, hidden_beside(save .. ending, "rows")) end
  local with = csvs[1] and (", with %s%s"):format(table.concat(csvs, ending .. " and "), ending) or ""
  text.complain(("%s is from an earlier run, and is kept as %s%s%s"):format(save, save, ending, with))
end

local function lock(locks, option, named, path)
  if not named or named == "-" or (disk.attributes(path, "mode") or "file") ~= "file" then return end
  local is_own = path ~= named or not disk.symlinkattributes(path)
  local unlock, is_taken = files.lock(path)
  if is_taken then
    error(("another run is writing %s; wait for it to end, or name another %s"):format(named, option), 0)
  end
  locks[#locks + 1] = function()
    if is_own and disk.attributes(path, "size") == 0 then disk.remove(path) end
    if unlock then unlock() end
  end
end

---Locks the run's output files, and calls `body`.
---@param args table
---@param body fun()
function outputs.claim(args, body)
  local locks = {}
  local done, problem = pcall(function()
    lock(locks, "--csv", args.csv, args.csv)
    local replaced = { not args.load and has_content(args.csv) and args.csv or nil }
    for _, option in ipairs(args.table or {}) do
      lock(locks, "--table", option.path, option.path)
      if not args.load and has_content(option.path) then replaced[#replaced + 1] = option.path end
    end
    lock(locks, "--film", args.film, args.film)
    lock(locks, "--save", args.save, args.save and hidden_beside(args.save, "lock"))
    if has_content(args.save) and not (args.load and files.real(args.load) == files.real(args.save)) then
      keep_old(args.save, replaced)
    end
    lock(locks, "--record", args.record, args.record)
    if has_content(args.record) then keep_old(args.record, {}, true) end
    body()
  end)
  for _, release in ipairs(locks) do
    release()
  end
  if not done then error(problem, 0) end
end

return outputs
