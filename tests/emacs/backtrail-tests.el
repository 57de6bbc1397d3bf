;;; backtrail-tests.el --- ERT tests, run by test_package.py on the history it writes -*- lexical-binding: t; no-byte-compile: t; -*-

(require 'backtrail)
(require 'ert)
(require 'ert-x)

(defvar agent-shell-agent-configs)
(defvar agent-shell-cwd-function)
(defvar stand-in-start)

(defconst odd-folder (expand-file-name "~/code/it's $(touch pwned) \"café\"/"))
(defconst api-folder (expand-file-name "~/code/shop/api/"))

(defun ids (sessions)
  (mapcar (lambda (session) (alist-get 'id session)) sessions))

(defun session (id)
  (seq-find (lambda (each) (equal (alist-get 'id each) id)) (backtrail-sessions)))

(defun refusal (function &rest arguments)
  (cadr (should-error (apply function arguments) :type 'user-error)))

(defmacro typing (keys &rest body)
  (declare (indent 1))
  `(let ((inhibit-message t))
     (ert-simulate-keys ,keys ,@body)))

(defmacro with-agent-shell (configs &rest body)
  (declare (indent 1))
  `(let ((load-path (cons (getenv "STAND_IN") load-path)))
     (require 'agent-shell)
     (unwind-protect (let ((agent-shell-agent-configs ,configs)) ,@body)
       (setq features (delq 'agent-shell features)))))

(defun output-of (buffer)
  (with-current-buffer buffer
    (while (process-live-p (get-buffer-process buffer))
      (accept-process-output nil 0.05))
    (with-temp-buffer
      (let ((coding-system-for-read 'utf-8))
        (insert-file-contents "~/started"))
      (delete-file "~/started")
      (split-string (buffer-string) "\n" t))))

;;;; Picking

(ert-deftest pick-uses-consult-exactly-when-it-is-installed ()
  (let (keys)
    (let ((minibuffer-exit-hook (list (lambda () (setq keys (bound-and-true-p consult--narrow-keys))))))
      (typing "totals\r" (backtrail-read-session "Session: ")))
    (should (equal keys (and (getenv "WITH_CONSULT")
                             '((?c . "Claude Code") (?o . "Codex") (?n . "Notebook")))))))

(ert-deftest pick-by-agent-age-title-directory-or-id ()
  (dolist (typed '("codex" "3 days" "CART TOTALS" "café" "bbbbbbbb-odd" "past the edge"))
    (should (equal (alist-get 'id (typing (vconcat typed "\r") (backtrail-read-session "Session: ")))
                   "bbbbbbbb-odd"))))

(ert-deftest pick-leaves-matching-to-a-style-that-the-user-chose ()
  (let ((completion-styles '(flex))
        matches)
    (minibuffer-with-setup-hook
        (:append (lambda ()
                   (setq matches (completion-all-completions "old" minibuffer-completion-table nil 3))))
      (typing "bbbbbbbb\r" (backtrail-read-session "Session: ")))
    ;; As a substring, it is only in "Old work".
    (should (> (safe-length matches) 1))))

(ert-deftest pick-offers-the-newest-first-with-live-badges ()
  (let (offered)
    (minibuffer-with-setup-hook
        (:append (lambda () (setq offered (all-completions "" minibuffer-completion-table))))
      (typing "totals\r" (backtrail-read-session "Session: ")))
    (should (= (length offered) 5))
    (should (string-match-p "\\`Claude Code +1 h +Add search.* ~/code/shop/api +aaaaaaaa" (car offered)))
    (should (string-search "[waiting] Deploy" (cadr offered)))))

(ert-deftest pick-with-a-prefix-argument-keeps-to-the-directory ()
  (let ((default-directory api-folder)
        (current-prefix-arg '(4)))
    ;; Three sessions would match this without the prefix argument.
    (typing "claude\r" (call-interactively #'backtrail-copy-id))
    (should (equal (car kill-ring) "aaaaaaaa-api"))
    (let ((default-directory (expand-file-name "~/.codex/")))
      (should (string-search "No session was started in"
                             (refusal #'call-interactively #'backtrail-copy-id))))))

(ert-deftest pick-nothing-is-refused ()
  (should (string-search "No session was chosen"
                         (typing "\r" (refusal #'backtrail-read-session "Session: ")))))

(ert-deftest a-long-title-shows-its-start-and-a-long-directory-its-end ()
  (cl-flet ((seen (column)
              (concat (seq-map-indexed (lambda (letter at)
                                         (if (get-text-property at 'invisible column) ?_ letter))
                                       column))))
    (should (equal (seen (backtrail--column "抹茶 and cake" 4)) "抹__________… "))
    (should (equal (seen (backtrail--column "~/code/shop/api" 9 nil t)) "…_______shop/api"))
    (should (equal (seen (backtrail--column "~/api" 6 nil t)) "~/api "))))

(ert-deftest narrowing-keeps-one-agent ()
  (defvar consult--narrow)
  (let* ((sessions (backtrail-sessions))
         (consult--narrow ?o)
         (kept (seq-filter (plist-get (backtrail--narrowing sessions) :predicate)
                           (mapcar #'backtrail--candidate sessions))))
    (should (equal (mapcar (lambda (line) (substring line 0 5)) kept) '("Codex")))))

;;;; Functions

(ert-deftest sessions-by-source-limit-and-directory ()
  (should (equal (ids (backtrail-sessions 'codex)) '("bbbbbbbb-odd")))
  (should (equal (ids (backtrail-sessions nil 2)) '("aaaaaaaa-api" "cccccccc-live")))
  (should (equal (ids (backtrail-sessions nil nil odd-folder)) '("bbbbbbbb-odd")))
  (let ((backtrail-enabled-sources '("codex" notebook)))
    (should (equal (ids (backtrail-sessions)) '("bbbbbbbb-odd" "notebook-1")))))

(ert-deftest a-remote-or-deleted-current-directory-does-no-harm ()
  (let ((default-directory "/no/such/place/")
        (backtrail-cache-seconds 0))
    (should (= (length (backtrail-sessions)) 5)))
  (let ((file-name-handler-alist
         (list (cons "\\`/far:" (lambda (operation &rest arguments)
                                  (if (eq operation 'file-remote-p) "/far:" (car arguments)))))))
    (should (string-search "is remote" (refusal #'backtrail-sessions nil nil "/far:/code")))))

(ert-deftest the-cache-lasts-until-it-is-old-or-cleared ()
  (cl-flet ((title () (alist-get 'title (car (backtrail-sessions "notebook"))))
            (rename (title) (backtrail--call "rename" "notebook-1" title)))
    (let ((backtrail-cache-seconds 3600))
      (should (equal (title) "sort the photos"))
      (rename "First")
      (should (equal (title) "sort the photos"))
      (backtrail-clear-cache)
      (should (equal (title) "First"))
      (rename "Second")
      (let ((backtrail-cache-seconds 0.001))
        (should (equal (title) "Second"))))))

(ert-deftest errors-name-the-cause ()
  (should (string-search "is not a source" (refusal #'backtrail-sessions "100%s")))
  (should (string-search "No session id starts with '--help'" (refusal #'backtrail-session-command "--help")))
  (let ((backtrail-program "no-such-backtrail"))
    (should (string-search "backtrail-program" (refusal #'backtrail-sessions))))
  (let ((backtrail-program "sleep"))
    (should (string-match-p "gave no answer (exit status 1).*--json" (refusal #'backtrail-sessions)))))

(ert-deftest the-copied-command-works-in-a-shell ()
  (backtrail-copy-command (session "bbbbbbbb-odd"))
  (should (equal (car kill-ring) (backtrail-session-command "bbbb")))
  (call-process "sh" nil nil nil "-c" (car kill-ring))
  (should (equal (car (output-of (current-buffer))) (directory-file-name odd-folder))))

(ert-deftest check-source-reports-on-that-source ()
  (typing "codex\r" (call-interactively #'backtrail-check-source))
  (with-current-buffer "*backtrail check*"
    (should (string-search "~/.codex/sessions" (buffer-string)))
    (should-not (string-search ".claude" (buffer-string)))))

;;;; Resuming

(ert-deftest terminal-runs-the-agent-in-its-directory ()
  (let ((folder (directory-file-name odd-folder))
        (before default-directory))
    (should (equal (output-of (backtrail-resume (session "bbbbbbbb-odd")))
                   (list folder "resume" "-C" folder "bbbbbbbb-odd")))
    (should (equal default-directory before))
    (should-not (directory-files-recursively "~" "\\`pwned\\'"))))

(ert-deftest terminal-names-what-is-missing ()
  (should (string-match-p "code/gone no longer exists.*backtrail handoff dddddddd"
                          (refusal #'backtrail-resume-in-terminal (session "dddddddd-gone"))))
  (should (string-match-p "Cannot find .notebook"
                          (refusal #'backtrail-resume-in-terminal (session "notebook-1")))))

(ert-deftest a-running-session-is-started-only-on-yes ()
  (let ((backtrail-terminal-function (lambda (_name argv) argv))
        (live (session "cccccccc-live"))
        (noninteractive nil))
    (should (string-search "backtrail open cccccccc"
                           (typing "n" (refusal #'backtrail-resume-in-terminal live))))
    (should (equal (typing "y" (backtrail-resume-in-terminal live))
                   '("claude" "--resume" "cccccccc-live")))))

(ert-deftest agent-shell-keeps-the-directory-below-the-project-root ()
  (with-agent-shell '(((:identifier . codex)) ((:identifier . claude-code) (:mine . t)))
    (let ((configs (copy-tree agent-shell-agent-configs)))
      (with-current-buffer (backtrail-resume (session "aaaaaaaa-api"))
        (should (equal stand-in-start (list (cadr configs) "aaaaaaaa-api" api-folder)))
        (should (equal (stand-in-directory) api-folder))
        (kill-local-variable 'agent-shell-cwd-function)
        (should (equal (stand-in-directory) (expand-file-name "~/code/shop/"))))
      (should (equal agent-shell-agent-configs configs))
      (should-not (default-value 'agent-shell-cwd-function)))))

(ert-deftest agent-shell-takes-a-plugin-from-every-form-of-configs ()
  (let* ((config '((:identifier . notebook-acp)))
         (maker (lambda () config)))
    (dolist (configs (list (list config) (list maker) (lambda () (list maker))))
      (with-agent-shell configs
        (should (equal (buffer-local-value 'stand-in-start
                                           (backtrail-resume-in-agent-shell (session "notebook-1")))
                       (list config "notebook-1" (expand-file-name "~/code/notebook/"))))))))

(ert-deftest agent-shell-says-what-stands-in-the-way ()
  (cl-flet ((why (session) (refusal #'backtrail-resume-in-agent-shell session)))
    (should (string-search "not installed" (why (session "aaaaaaaa-api"))))
    (with-agent-shell '(((:identifier . claude-code)))
      (should (string-search ":identifier is `codex'" (why (session "bbbbbbbb-odd"))))
      (should (string-search "no longer exists" (why (session "dddddddd-gone"))))
      (should (string-search "is on laptop" (why (cons '(host . "laptop") (session "aaaaaaaa-api")))))
      (should (string-search "does not run in agent-shell"
                             (why (cons '(source . "vscode") (session "aaaaaaaa-api"))))))))

;;;; The queue

(ert-deftest queue-names-the-machines-that-it-cannot-see ()
  (let ((settings (expand-file-name "config.toml" (getenv "BACKTRAIL_HOME"))))
    (make-directory (file-name-directory settings) t)
    (with-temp-file settings
      (insert "[[roots]]\npath = '~/code'\nhost = 'devbox'\n"))
    (unwind-protect (backtrail-queue) (delete-file settings))
    (should (equal mode-line-process " (devbox unknown)"))
    (revert-buffer)
    (should-not mode-line-process)))

(ert-deftest queue-lists-who-needs-me-and-keeps-a-blocked-session ()
  (backtrail-queue)
  (should (string-match-p "\\`waiting +2 min +Claude Code +shop +main +Deploy" (buffer-string)))
  (should (equal (refusal #'backtrail-queue-diff) "No diff was recorded for this session"))
  (should (string-match-p "stays on the recap" (backtrail-queue-done)))
  (should (equal (tabulated-list-get-id) "claude-code:cccccccc-live"))
  (should (string-match-p "open.* is not on PATH" (refusal #'backtrail-queue-go))))
