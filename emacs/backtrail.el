;;; backtrail.el --- Find and resume sessions of AI coding agents -*- lexical-binding: t; -*-

;; Version: 0.1.0
;; Package-Requires: ((emacs "29.1"))
;; Keywords: tools, convenience
;; SPDX-License-Identifier: MIT

;;; Commentary:

;; A thin client of the `backtrail' program, which reads the history of
;; Claude Code, Codex and other coding agents.
;;
;; `backtrail-resume' picks a session, with Consult if it is installed,
;; and continues it in agent-shell or in a terminal.  With a prefix
;; argument, each picking command offers only the sessions that were
;; started in the current directory or below it.
;;
;; `backtrail-queue' lists the sessions that need you.

;;; Code:

(require 'cl-lib)
(require 'iso8601)
(require 'let-alist)
(require 'seq)
(require 'subr-x)
(require 'tabulated-list)

(declare-function agent-shell-start "ext:agent-shell")
(declare-function consult--read "ext:consult")
(declare-function term-char-mode "term")
(declare-function term-exec "term")
(declare-function term-mode "term")
(defvar agent-shell-agent-configs)
(defvar agent-shell-cwd-function)

;;;; Options

(defgroup backtrail nil
  "Find and resume sessions of AI coding agents."
  :group 'tools
  :prefix "backtrail-")

(defcustom backtrail-program "backtrail"
  "The name or file name of the backtrail program."
  :type 'string)

(defcustom backtrail-cache-seconds 10
  "How many seconds a list of sessions is used again.  0 turns the cache off."
  :type 'number)

(defcustom backtrail-enabled-sources nil
  "The names of the sources to list, or nil for all that backtrail reads.
The shell command \"backtrail sources\" prints the names."
  :type '(repeat (choice string symbol)))

(defcustom backtrail-terminal-function #'backtrail-run-in-term
  "The function that runs an agent in a terminal.
It gets a buffer name and a list of the program and its arguments,
with `default-directory' bound to the session's directory."
  :type 'function)

;;;; Asking the program

(defconst backtrail--no-limit 1000000000
  "The greatest limit that the program takes.")

(defvar backtrail--cache (make-hash-table :test #'equal)
  "Recent answers, each as (TIME . ANSWER), by program and arguments.")

(defun backtrail--call (command &rest arguments)
  "Run the program's COMMAND with ARGUMENTS, and return its JSON as an alist."
  (let ((program (or (executable-find backtrail-program)
                     (user-error "Cannot find `%s'.  Install it, or set `backtrail-program'"
                                 backtrail-program)))
        (errors (make-temp-file "backtrail-")))
    (unwind-protect
        (with-temp-buffer
          ;; The user's directory may be remote, or gone.
          (let* ((default-directory (file-name-directory program))
                 (coding-system-for-read 'utf-8)
                 (status (apply #'call-process program nil (list t errors) nil
                                command "--json" arguments))
                 (answer (backtrail--parse-buffer)))
            (when-let* ((problem (alist-get 'error answer)))
              (user-error "%s" problem))
            (or answer
                (progn
                  (erase-buffer)
                  (insert-file-contents errors)
                  (user-error "%s gave no answer (exit status %s).  %s"
                              program status (string-trim (buffer-string)))))))
      (delete-file errors))))

(defun backtrail--parse-buffer ()
  "Return the JSON object in the current buffer, or nil if there is none."
  (goto-char (point-min))
  (and (eq (char-after) ?{)
       (ignore-error json-error
         (json-parse-buffer :object-type 'alist :array-type 'list
                            :null-object nil :false-object nil))))

(defun backtrail--cached-call (&rest arguments)
  "Call `backtrail--call' with ARGUMENTS, unless its last answer is recent."
  (let* ((key (cons backtrail-program arguments))
         (kept (gethash key backtrail--cache)))
    (if (and kept (< (float-time (time-since (car kept))) backtrail-cache-seconds))
        (cdr kept)
      (let ((answer (apply #'backtrail--call arguments)))
        (puthash key (cons (current-time) answer) backtrail--cache)
        answer))))

(defun backtrail--full-id (session)
  "Return the id that names SESSION whatever other agents call theirs."
  (let-alist session (format "%s:%s" .source .id)))

(defun backtrail--launch (session)
  "Return an alist of the argv, cwd and command that resume SESSION.
SESSION is one of `backtrail-sessions', or an id."
  (backtrail--call "resume" "--print" "--"
                   (if (stringp session) session (backtrail--full-id session))))

;;;###autoload
(defun backtrail-sources ()
  "Return every installed source, plugins included.
Each is an alist with the keys name, label, enabled, agent_shell_id
and folders."
  (alist-get 'sources (backtrail--cached-call "sources")))

;;;###autoload
(defun backtrail-sessions (&optional source limit directory)
  "Return sessions, newest first, as alists with the keys of the JSON form.
SOURCE is a name or a list of names, by default
`backtrail-enabled-sources'.  LIMIT is the most to return.  DIRECTORY
keeps those that were started in it or below it."
  (when (and directory (file-remote-p (expand-file-name directory)))
    (user-error "%s is remote.  Choose a directory on this machine" directory))
  (alist-get
   'sessions
   (apply #'backtrail--cached-call
          "list" (format "--limit=%d" (or limit backtrail--no-limit))
          (append (mapcar (lambda (name) (format "--source=%s" name))
                          (ensure-list (or source backtrail-enabled-sources)))
                  (and directory
                       (list (concat "--cwd="
                                     (file-name-unquote (expand-file-name directory)))))))))

;;;###autoload
(defun backtrail-session-command (session)
  "Return the line that resumes SESSION in a POSIX shell.
SESSION is one of `backtrail-sessions', or an id."
  (alist-get 'command (backtrail--launch session)))

;;;###autoload
(defun backtrail-needs ()
  "Return who needs you, the most urgent first.
Each is an alist with the keys of a row of the queue's JSON form."
  (let ((sources (mapcar (lambda (name) (format "%s" name)) backtrail-enabled-sources)))
    (seq-filter (lambda (need) (or (not sources) (member (alist-get 'source need) sources)))
                (alist-get 'queue (backtrail--cached-call "status")))))

(defun backtrail--need-word (need)
  "Return the word for NEED, the same as on the command line."
  (let-alist need
    (concat (pcase .need ("limit" "at limit") ("restart" "died") ("review" "to review") (_ "waiting"))
            (if .certain "" "?"))))

;;;; Picking a session

(defvar backtrail-history nil
  "Minibuffer history of picked sessions.")

(defun backtrail--age (timestamp)
  "Return how long ago the ISO 8601 TIMESTAMP was, in its largest unit."
  (if (not timestamp)
      "undated"
    (let ((seconds (float-time (time-since (encode-time (iso8601-parse timestamp))))))
      (cond ((< seconds 60) "now")
            ((< seconds 3600) (format "%d min" (/ seconds 60)))
            ((< seconds 172800) (format "%d h" (/ seconds 3600)))
            (t (format "%d days" (/ seconds 86400)))))))

(defun backtrail--column (text width &optional face show-end)
  "Return TEXT in FACE, shown WIDTH columns wide.
What does not fit is hidden but kept, so that it can still be matched.
That is the end of TEXT, or with SHOW-END its start."
  (let* ((line (string-clean-whitespace text))
         (is-cut (> (string-width line) width))
         (mark (if is-cut "…" ""))
         (fits (length (truncate-string-to-width (if show-end (reverse line) line)
                                                 (- width (length mark)))))
         (start (if show-end (- (length line) fits) 0))
         (shown (substring line start (+ start fits))))
    (concat (and show-end mark)
            (propertize (substring line 0 start) 'invisible t)
            (if face (propertize shown 'face face) shown)
            (propertize (substring line (+ start fits)) 'invisible t)
            (and (not show-end) mark)
            (make-string (max 0 (- width (string-width shown) (length mark))) ?\s))))

(defun backtrail--badge (session needs)
  "Return the mark of SESSION if it is one of NEEDS or is running, or else nil."
  (let ((need (seq-find (lambda (each) (equal (backtrail--full-id each) (backtrail--full-id session)))
                        needs)))
    (let-alist session
      (cond (need (propertize (format "[%s] " (backtrail--need-word need)) 'face 'warning))
            (.live (propertize (format "[%s%s] " .live.state (if .live.certain "" "?"))
                               'face 'success))))))

(defun backtrail--candidate (session &optional needs)
  "Return the line that stands for SESSION in the minibuffer.
NEEDS is the queue."
  (let-alist session
    (let* ((room (max 36 (- (frame-width) 38)))
           (title-width (min 70 (/ (* room 3) 5)))
           (directory (cond (.host (format "%s:%s" .host (or .cwd "")))
                            (.cwd (let ((file-name-handler-alist nil))
                                    (abbreviate-file-name .cwd)))
                            (t "-")))
           (badge (backtrail--badge session needs)))
      (propertize
       (string-join
        (list (backtrail--column .agent 11 'font-lock-keyword-face)
              (backtrail--column (backtrail--age .updated_at) 8 'shadow)
              (backtrail--column (concat badge (and .pinned "★ ") .title) title-width)
              (backtrail--column directory (min 50 (- room title-width))
                                 'font-lock-string-face t)
              (concat (propertize .short_id 'face 'shadow)
                      (propertize (string-remove-prefix .short_id .id) 'invisible t)))
        "  ")
       'backtrail-session session))))

(defun backtrail--narrowing (sessions)
  "Return Consult's narrowing keys for the agents of SESSIONS."
  (let (keys)
    (dolist (agent (sort (seq-uniq (mapcar (lambda (each) (alist-get 'agent each)) sessions))
                         #'string<))
      (when-let* ((key (seq-find (lambda (letter)
                                   (and (<= ?a letter ?z) (not (assq letter keys))))
                                 (downcase agent))))
        (push (cons key agent) keys)))
    (list :keys (reverse keys)
          :predicate (lambda (candidate)
                       (equal (alist-get 'agent (get-text-property 0 'backtrail-session candidate))
                              (alist-get (bound-and-true-p consult--narrow) keys))))))

(defun backtrail--category-defaults ()
  "Return defaults for matching any part of a line, if the user needs them.
The standard styles would match only the agent, at the start of the line."
  (unless (seq-difference completion-styles '(basic partial-completion initials emacs21 emacs22))
    '((backtrail-session (styles substring)))))

(defun backtrail-read-session (prompt &optional here)
  "Ask for a session with PROMPT, and return it.
With HERE, offer only those of `default-directory' and below."
  (let* ((sessions (or (backtrail-sessions nil nil (and here default-directory))
                       (if here
                           (user-error "No session was started in %s or below it" default-directory)
                         (user-error "No sessions found.  Try `backtrail-check-source'"))))
         (needs (backtrail-needs))
         (candidates (mapcar (lambda (session) (backtrail--candidate session needs)) sessions))
         (completion-ignore-case t)
         (completion-category-defaults
          (append (backtrail--category-defaults) completion-category-defaults))
         (has-consult (require 'consult nil t))
         (choice
          ;; Icomplete pads each line as if hidden text took room, which would wrap it.
          (minibuffer-with-setup-hook (lambda () (setq-local truncate-lines t))
            (if has-consult
                (consult--read candidates :prompt prompt :require-match t :sort nil
                               :category 'backtrail-session :history 'backtrail-history
                               :narrow (backtrail--narrowing sessions))
              (completing-read prompt (backtrail--table candidates)
                               nil t nil 'backtrail-history)))))
    (get-text-property 0 'backtrail-session
                       (or (car (member choice candidates))
                           (user-error "No session was chosen")))))

(defun backtrail--table (candidates)
  "Return a completion table of CANDIDATES in their own order."
  (lambda (input predicate action)
    (if (eq action 'metadata)
        '(metadata (category . backtrail-session)
                   (display-sort-function . identity)
                   (cycle-sort-function . identity))
      (complete-with-action action candidates input predicate))))

;;;; Resuming

(defun backtrail--directory (session path)
  "Return PATH, where SESSION was started, as a directory that exists."
  ;; A recorded path is no file name for Tramp to act on.
  (let ((directory (file-name-as-directory
                    (if (find-file-name-handler path 'file-remote-p) (file-name-quote path t) path))))
    (unless (file-directory-p directory)
      (user-error "The directory %s no longer exists.  Restore it, or run: backtrail handoff %s"
                  path (alist-get 'short_id session)))
    directory))

(defun backtrail--confirm-if-running (session &optional attaches)
  "Ask before SESSION is started a second time.
ATTACHES says that a session with no terminal would only be attached to."
  (let-alist session
    (when (and .live
               (not (and attaches .live.detached))
               (not (y-or-n-p (format "This session is still running (%s).  Start it a second time? "
                                      .live.state))))
      (user-error "Not started.  To go to it, run: backtrail open %s" .short_id))))

(defun backtrail-run-in-term (name argv)
  "Run ARGV in a new `term' buffer called NAME, and show it."
  (require 'term)
  (let ((buffer (generate-new-buffer name)))
    (pop-to-buffer buffer)
    (term-mode)
    (term-exec buffer name (car argv) nil (cdr argv))
    (term-char-mode)
    buffer))

(defun backtrail--agent-shell-id (session)
  "Return agent-shell's identifier for the agent of SESSION, or nil."
  (when-let* ((source (seq-find (lambda (each)
                                  (equal (alist-get 'name each) (alist-get 'source session)))
                                (backtrail-sources)))
              (name (alist-get 'agent_shell_id source)))
    (intern name)))

(defun backtrail--agent-shell-config (identifier)
  "Return the user's agent-shell configuration for IDENTIFIER, or nil."
  ;; The option, and each of its entries, may be a function that gives the value.
  (cl-flet ((value (thing) (if (functionp thing) (funcall thing) thing)))
    (seq-some (lambda (entry)
                (let ((config (value entry)))
                  (and (eq (alist-get :identifier config) identifier) config)))
              (value agent-shell-agent-configs))))

(defun backtrail--agent-shell-obstacle (session)
  "Return why agent-shell cannot resume SESSION, or nil if it can."
  (let-alist session
    (cond
     ((not (require 'agent-shell nil t)) "The package agent-shell is not installed")
     ((not (boundp 'agent-shell-cwd-function)) "This agent-shell is too old and needs an upgrade")
     (.host (format "This session is on %s" .host))
     ((not .cwd) "This session's directory is not known")
     ((not (backtrail--agent-shell-id session)) (format "%s does not run in agent-shell" .agent))
     ((not (backtrail--agent-shell-config (backtrail--agent-shell-id session)))
      (format "`agent-shell-agent-configs' has no entry whose :identifier is `%s'"
              (backtrail--agent-shell-id session))))))

;;;###autoload
(defun backtrail-resume-in-agent-shell (session)
  "Continue SESSION in agent-shell, and return the shell's buffer.
With a prefix argument, pick from the current directory's sessions."
  (interactive (list (backtrail-read-session "Resume in agent-shell: " current-prefix-arg)))
  (when-let* ((obstacle (backtrail--agent-shell-obstacle session)))
    (user-error "%s.  Or use `backtrail-resume-in-terminal'" obstacle))
  ;; Given an id that it does not know, an agent quietly opens another session.
  (let* ((directory (backtrail--directory session (alist-get 'cwd (backtrail--launch session))))
         (where (lambda () directory))
         (config (backtrail--agent-shell-config (backtrail--agent-shell-id session)))
         (buffer (progn
                   (backtrail--confirm-if-running session)
                   (let ((default-directory directory)
                         (agent-shell-cwd-function where))
                     (agent-shell-start :config config :session-id (alist-get 'id session))))))
    ;; It asks again once the agent is up, and would then take the project's root.
    (with-current-buffer buffer
      (setq-local agent-shell-cwd-function where))
    buffer))

;;;###autoload
(defun backtrail-resume-in-terminal (session)
  "Continue SESSION in its agent's own program, in a terminal.
With a prefix argument, pick from the current directory's sessions.
See `backtrail-terminal-function'."
  (interactive (list (backtrail-read-session "Resume in a terminal: " current-prefix-arg)))
  (let-alist (backtrail--launch session)
    (unless (executable-find (car .argv))
      (user-error "Cannot find `%s'.  Install it, or add its directory to the variable `exec-path'"
                  (car .argv)))
    (let ((directory (if .cwd (backtrail--directory session .cwd) (expand-file-name "~/"))))
      (backtrail--confirm-if-running session t)
      ;; In a buffer of its own, so that the user's buffer keeps its directory throughout.
      (with-temp-buffer
        (setq default-directory directory)
        (funcall backtrail-terminal-function
                 (format "*%s: %s*" (alist-get 'agent session)
                         (truncate-string-to-width (alist-get 'title session) 40 nil nil t))
                 .argv)))))

;;;###autoload
(defun backtrail-resume (session)
  "Continue SESSION in agent-shell if that is possible, or else in a terminal.
With a prefix argument, pick from the current directory's sessions."
  (interactive (list (backtrail-read-session "Resume: " current-prefix-arg)))
  (if (or (let-alist session .live.detached) (backtrail--agent-shell-obstacle session))
      (backtrail-resume-in-terminal session)
    (backtrail-resume-in-agent-shell session)))

;;;; The queue

(defun backtrail--queue-entries ()
  "Return the queue as it is now, in the form of `tabulated-list-entries'.
The mode line names the machines that it leaves out."
  (clrhash backtrail--cache)
  (setq mode-line-process
        (when-let* ((unknown (alist-get 'unknown (backtrail--cached-call "status"))))
          (format " (%s unknown)"
                  (mapconcat (lambda (machine) (alist-get 'name machine)) unknown ", "))))
  (mapcar (lambda (need)
            (let-alist need
              (list (backtrail--full-id need)
                    (vector (propertize (backtrail--need-word need) 'face 'warning)
                            (backtrail--age .since)
                            .agent
                            (concat (and .host (concat .host ":")) (or .project "-"))
                            (or .branch "")
                            .title
                            (string-replace "\n" " ⏎ " (or .detail ""))))))
          (backtrail-needs)))

(defun backtrail--queued-id ()
  "Return the full id of the session on this line of the queue."
  (or (tabulated-list-get-id) (user-error "No session is on this line")))

(defun backtrail-queue-go ()
  "Go to the session on this line, or resume it if it is not running."
  (interactive nil backtrail-queue-mode)
  (let* ((id (backtrail--queued-id))
         (session (seq-find (lambda (each) (equal (backtrail--full-id each) id))
                            (progn (clrhash backtrail--cache) (backtrail-sessions)))))
    (if (and session (let-alist session (or (not .live) .live.detached)))
        (backtrail-resume session)
      (let-alist (backtrail--call "open" "--" id)
        (revert-buffer)
        (if .attach
            (let ((process-environment (cons "TMUX" process-environment)))
              (funcall backtrail-terminal-function (format "*%s*" .session.agent) .attach.argv))
          (message "%s" .message))))))

(defun backtrail-queue-diff ()
  "Show what the session on this line has changed."
  (interactive nil backtrail-queue-mode)
  (let ((patches (seq-keep (lambda (edit) (alist-get 'patch edit))
                           (alist-get 'edits (backtrail--call "diff" "--" (backtrail--queued-id))))))
    (unless patches
      (user-error "No diff was recorded for this session"))
    (with-current-buffer (get-buffer-create "*backtrail diff*")
      (let ((inhibit-read-only t))
        (erase-buffer)
        (mapc #'insert patches))
      (diff-mode)
      (read-only-mode)
      (goto-char (point-min))
      (pop-to-buffer (current-buffer)))))

(defun backtrail-queue-done ()
  "Take the session on this line off the queue until it has new activity."
  (interactive nil backtrail-queue-mode)
  (let-alist (backtrail--call "done" "--" (backtrail--queued-id))
    (revert-buffer)
    (message "%s" .message)))

(defvar-keymap backtrail-queue-mode-map
  :doc "The keys of the queue."
  "RET" #'backtrail-queue-go
  "d" #'backtrail-queue-diff
  "x" #'backtrail-queue-done)

(define-derived-mode backtrail-queue-mode tabulated-list-mode "Backtrail"
  "The sessions that need you, the most urgent first."
  :interactive nil
  (setq tabulated-list-entries #'backtrail--queue-entries
        tabulated-list-format [("Need" 10) ("For" 7) ("Agent" 12) ("Project" 16)
                               ("Branch" 16) ("Title" 32) ("Detail" 0)])
  (tabulated-list-init-header))

;;;###autoload
(defun backtrail-queue ()
  "List the sessions that need you."
  (interactive)
  (pop-to-buffer (get-buffer-create "*backtrail queue*"))
  (backtrail-queue-mode)
  (tabulated-list-print)
  (when (= (point-min) (point-max))
    (message "No session is waiting on you%s" (or mode-line-process ""))))

;;;; Other commands

(defun backtrail--copy (text)
  "Put TEXT on the kill ring, and say so."
  (kill-new text)
  (message "Copied: %s" text))

;;;###autoload
(defun backtrail-copy-command (session)
  "Copy the shell command that resumes SESSION.
With a prefix argument, pick from the current directory's sessions."
  (interactive (list (backtrail-read-session "Copy the command of: " current-prefix-arg)))
  (backtrail--copy (backtrail-session-command session)))

;;;###autoload
(defun backtrail-copy-id (session)
  "Copy the id that its agent gave to SESSION.
With a prefix argument, pick from the current directory's sessions."
  (interactive (list (backtrail-read-session "Copy the id of: " current-prefix-arg)))
  (backtrail--copy (alist-get 'id session)))

;;;###autoload
(defun backtrail-check-source (source)
  "Show where SOURCE is read from, what was found, and how to fix any fault."
  (interactive
   (list (completing-read "Check source: "
                          (mapcar (lambda (each) (alist-get 'name each)) (backtrail-sources))
                          nil t)))
  (let ((answer (backtrail--call "doctor" (format "--source=%s" source))))
    (with-current-buffer (get-buffer-create "*backtrail check*")
      (special-mode)
      (let ((inhibit-read-only t))
        (erase-buffer)
        (dolist (check (alist-get 'checks answer))
          (let-alist check
            (insert (propertize (string-pad .status 6) 'font-lock-face
                                (pcase .status ("ok" 'success) ("warn" 'warning) (_ 'error)))
                    .name ": " .detail "\n")
            (when .fix
              (insert "      Fix: " .fix "\n")))))
      (goto-char (point-min))
      (display-buffer (current-buffer)))))

;;;###autoload
(defun backtrail-clear-cache ()
  "Forget the cached sessions and sources."
  (interactive)
  (clrhash backtrail--cache)
  (message "The next backtrail command reads the sessions afresh"))

(provide 'backtrail)
;;; backtrail.el ends here
